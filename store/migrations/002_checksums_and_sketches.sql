-- Each stored file's checksum, written with the row that makes the file count. Files from before this table get theirs
-- when they are first used and found to agree with the record. Paths are relative to the workspace.
CREATE TABLE store.checksums (
    item VARCHAR NOT NULL,  -- a file, or a dataset's folder
    file VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL
);

ALTER TABLE store.imported_models ADD COLUMN smoke BOOLEAN DEFAULT false;

-- What recognizes the particles of a test fold after their spectra were changed. It lives as long as the fold's rows in
-- `ledger`. A fold from before this table gets its row when it is first needed, or when its dataset is deleted.
CREATE TABLE store.sketches (
    round_id VARCHAR NOT NULL,
    sketch BLOB NOT NULL  -- Parquet: each particle's tallest peaks, fingerprints, id, time and size, but no label
);
