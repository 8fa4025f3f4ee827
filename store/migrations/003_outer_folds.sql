-- A round of the design `all` tests on several outer folds, numbered from 1. Its rows in `assignments`, `trials`,
-- `finalists` and `settings` are those of the first.
CREATE TABLE store.outer_assignments (
    round_id VARCHAR NOT NULL,
    outer_fold TINYINT NOT NULL,
    row INTEGER NOT NULL,
    fold TINYINT NOT NULL  -- as in `assignments`
);

-- What each outer fold selected, and how that scored on its own test spectra. Part of the read.
CREATE TABLE store.outer_scores (
    round_id VARCHAR NOT NULL,
    outer_fold TINYINT NOT NULL,
    model VARCHAR NOT NULL,
    n_test INTEGER NOT NULL,
    macro_f1 DOUBLE NOT NULL,
    dev_macro_f1 DOUBLE NOT NULL,
    config VARCHAR NOT NULL,  -- JSON
    length INTEGER,
    fit_keys VARCHAR[] NOT NULL  -- of its development fits
);

CREATE TABLE store.outer_comparisons (
    round_id VARCHAR NOT NULL,
    outer_fold TINYINT NOT NULL,
    position INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    baseline VARCHAR NOT NULL,
    difference DOUBLE NOT NULL,
    low DOUBLE,
    high DOUBLE
);

ALTER TABLE store.predictions ADD COLUMN outer_fold TINYINT DEFAULT 1;
ALTER TABLE store.replays ADD COLUMN outer_fold TINYINT DEFAULT 1;
