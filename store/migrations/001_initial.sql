-- Tables live in the schema `store` and are private. The public interface is views.sql.
-- Times are UTC. Columns marked JSON hold JSON text.
CREATE SCHEMA store;

CREATE TABLE store.format (version INTEGER NOT NULL, views VARCHAR NOT NULL);
INSERT INTO store.format VALUES (0, '');

CREATE TABLE store.datasets (
    id VARCHAR NOT NULL,  -- also the name of its folder
    name VARCHAR NOT NULL,
    created_at TIMESTAMP NOT NULL,
    created_by VARCHAR NOT NULL,
    simulated BOOLEAN NOT NULL,
    labeled INTEGER NOT NULL,
    unlabeled INTEGER NOT NULL,
    classes INTEGER NOT NULL,
    peaks INTEGER NOT NULL,
    grouped_by VARCHAR,
    fingerprint VARCHAR NOT NULL
);

CREATE TABLE store.filter_counts (
    dataset_id VARCHAR NOT NULL,
    rule VARCHAR NOT NULL,
    label VARCHAR,  -- NULL for the pool
    dropped INTEGER NOT NULL
);

CREATE TABLE store.categories (
    dataset_id VARCHAR NOT NULL,
    map VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    category VARCHAR NOT NULL
);

CREATE TABLE store.rounds (
    id VARCHAR NOT NULL,
    dataset_id VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,  -- this and `simulated` outlast a dataset that is deleted
    simulated BOOLEAN NOT NULL,
    number INTEGER NOT NULL,
    state VARCHAR NOT NULL CHECK (state IN ('sealed', 'frozen', 'read')),
    n_test INTEGER NOT NULL,
    n_test_groups INTEGER NOT NULL,
    n_development INTEGER NOT NULL,
    n_pool INTEGER NOT NULL,
    test_fingerprint VARCHAR NOT NULL,
    tuning VARCHAR,  -- JSON: preset, models, trials
    plan VARCHAR,  -- JSON: a draft once tuning has ended, fixed once frozen
    failures MAP(VARCHAR, VARCHAR) NOT NULL DEFAULT MAP {},  -- the models that could not be trained, and why
    sealed_at TIMESTAMP NOT NULL,
    sealed_by VARCHAR NOT NULL,
    frozen_at TIMESTAMP,
    frozen_by VARCHAR,
    read_at TIMESTAMP,
    read_by VARCHAR
);

-- Where each labeled row of the dataset went: an inner fold (0-4) or the test fold (5).
CREATE TABLE store.assignments (round_id VARCHAR NOT NULL, row INTEGER NOT NULL, fold TINYINT NOT NULL);

-- The spectra of every test fold, from the moment that it is sealed. Once it is frozen, they are never deleted.
CREATE TABLE store.ledger (round_id VARCHAR NOT NULL, fingerprint UBIGINT NOT NULL);

-- One row a member. The key is a digest of all that its task depends on.
CREATE TABLE store.fits (
    dataset_id VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    fold INTEGER,
    seed INTEGER NOT NULL,
    macro_f1 DOUBLE,
    best_epoch INTEGER,
    pruned BOOLEAN NOT NULL,
    note VARCHAR NOT NULL,
    seconds DOUBLE NOT NULL,
    environment VARCHAR NOT NULL  -- JSON
);

CREATE TABLE store.epochs (
    key VARCHAR NOT NULL,
    member INTEGER NOT NULL,
    epoch INTEGER NOT NULL,  -- from 1
    val_macro_f1 DOUBLE,
    cross_entropy DOUBLE,
    consistency DOUBLE,
    weight DOUBLE,
    gate_fraction DOUBLE
);

CREATE TABLE store.trials (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    trial INTEGER NOT NULL,  -- from 1
    state VARCHAR NOT NULL CHECK (state IN ('complete', 'pruned', 'failed')),
    macro_f1 DOUBLE,
    seconds DOUBLE NOT NULL,
    config VARCHAR NOT NULL,  -- JSON
    error VARCHAR
);

CREATE TABLE store.finalists (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    trial INTEGER,  -- NULL for a configuration that no search chose
    config VARCHAR NOT NULL,  -- JSON
    dev_macro_f1 DOUBLE NOT NULL,
    optimistic BOOLEAN NOT NULL,  -- the checkpoint was chosen on the fold that scored it
    selected BOOLEAN NOT NULL,
    fit_keys VARCHAR[] NOT NULL
);

-- Each setting of a selected configuration.
CREATE TABLE store.settings (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    value VARCHAR NOT NULL,
    searched VARCHAR,  -- the range or the options; NULL where it was not tuned for this model
    at_edge BOOLEAN NOT NULL,
    importance DOUBLE
);

-- The tables from here to `reliability` get all of a round's rows in one transaction: the read.
CREATE TABLE store.predictions (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    seed INTEGER NOT NULL,
    row INTEGER NOT NULL,
    particle_id VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    predicted VARCHAR NOT NULL,
    confidence FLOAT NOT NULL
);

CREATE TABLE store.scores (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    low DOUBLE,
    high DOUBLE,
    note VARCHAR NOT NULL,
    fit_keys VARCHAR[] NOT NULL
);

CREATE TABLE store.seed_scores (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    seed INTEGER NOT NULL,
    macro_f1 DOUBLE NOT NULL,
    accuracy DOUBLE NOT NULL,
    balanced_accuracy DOUBLE NOT NULL,
    ece DOUBLE NOT NULL,
    ece_floor DOUBLE NOT NULL
);

CREATE TABLE store.comparisons (
    round_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    model VARCHAR NOT NULL,
    baseline VARCHAR NOT NULL,
    difference DOUBLE NOT NULL,
    low DOUBLE,
    high DOUBLE,
    verdict VARCHAR NOT NULL,
    note VARCHAR NOT NULL
);

CREATE TABLE store.reliability (
    round_id VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    bin INTEGER NOT NULL,
    particles DOUBLE NOT NULL,  -- mean over seeds
    confidence DOUBLE NOT NULL,
    accuracy DOUBLE NOT NULL
);

-- The latest replay of a round.
CREATE TABLE store.replays (
    round_id VARCHAR NOT NULL,
    replayed_at TIMESTAMP NOT NULL,
    model VARCHAR NOT NULL,
    fold INTEGER NOT NULL,
    seed INTEGER NOT NULL,
    recorded_macro_f1 DOUBLE,
    replayed_macro_f1 DOUBLE NOT NULL,
    recorded_best_epoch INTEGER,
    replayed_best_epoch INTEGER NOT NULL,
    exact BOOLEAN NOT NULL,
    environment_change VARCHAR NOT NULL
);

CREATE TABLE store.jobs (
    id INTEGER NOT NULL,
    kind VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    arguments VARCHAR NOT NULL,  -- JSON
    state VARCHAR NOT NULL CHECK (state IN ('starting', 'queued', 'running', 'done', 'failed', 'cancelled')),
    created_at TIMESTAMP NOT NULL,
    created_by VARCHAR NOT NULL,
    ended_at TIMESTAMP,
    message VARCHAR NOT NULL DEFAULT '',
    fraction DOUBLE NOT NULL DEFAULT 0,
    seconds_left DOUBLE
);

-- Models that were trained in another workspace. No dataset has the name of one.
CREATE TABLE store.imported_models (
    id VARCHAR NOT NULL,  -- also the name of its file
    name VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    round INTEGER NOT NULL,  -- in the workspace that trained it
    simulated BOOLEAN NOT NULL,
    imported_at TIMESTAMP NOT NULL,
    imported_by VARCHAR NOT NULL
);

-- The latest run of each study of a dataset. The tables after it get their rows in the same transaction.
CREATE TABLE store.studies (
    dataset_id VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    round INTEGER,  -- whose development set it used; NULL where the dataset can have no round
    preset VARCHAR NOT NULL,
    notes VARCHAR NOT NULL,
    finished_at TIMESTAMP NOT NULL,
    started_by VARCHAR NOT NULL
);

-- One row an arm. The difference is against the arm's baseline, where it has one.
CREATE TABLE store.study_results (
    dataset_id VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    setting VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    macro_f1 DOUBLE NOT NULL,
    score_low DOUBLE,
    score_high DOUBLE,
    difference DOUBLE,
    low DOUBLE,
    high DOUBLE,
    verdict VARCHAR,
    note VARCHAR NOT NULL,
    labels_per_class INTEGER,
    labels INTEGER,
    worth DOUBLE,  -- in labels; infinite where all of them would not match the pool
    worth_low DOUBLE,
    worth_high DOUBLE
);

CREATE TABLE store.study_similarity (
    dataset_id VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    setting VARCHAR NOT NULL,
    similarity DOUBLE NOT NULL,
    accuracy DOUBLE NOT NULL,
    particles INTEGER NOT NULL
);

CREATE TABLE store.study_suspects (
    dataset_id VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    row INTEGER NOT NULL,
    particle_id VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    predicted VARCHAR NOT NULL,
    confidence DOUBLE NOT NULL,
    reason VARCHAR NOT NULL
);

CREATE TABLE store.study_pool (
    dataset_id VARCHAR NOT NULL,
    study VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    peak VARCHAR NOT NULL,
    labeled_share DOUBLE NOT NULL,
    pool_share DOUBLE NOT NULL,
    auc DOUBLE NOT NULL  -- of the whole pool, so the same in each row
);
