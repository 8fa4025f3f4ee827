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
