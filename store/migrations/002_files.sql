-- Each stored file's checksum, written with the row that makes the file count. Files from before this table get theirs
-- when they are first used and found to agree with the record. Paths are relative to the workspace.
CREATE TABLE store.checksums (
    item VARCHAR NOT NULL,  -- a file, or a dataset's folder
    file VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL
);

ALTER TABLE store.imported_models ADD COLUMN smoke BOOLEAN DEFAULT false;
