-- What recognizes the particles of a test fold after their spectra were changed. It lives as long as the fold's rows in
-- `ledger`. A fold from before this table gets its row when it is first needed, or when its dataset is deleted.
CREATE TABLE store.sketches (
    round_id VARCHAR NOT NULL,
    sketch BLOB NOT NULL  -- Parquet: each particle's tallest peaks, fingerprints, id, time and size, but no label
);
