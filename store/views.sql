-- The public views, described in docs/views.md. They are rebuilt whenever this file changes.

CREATE OR REPLACE VIEW store.marked_rounds AS
SELECT *, coalesce(json_extract_string(tuning, 'preset') = 'smoke', false) AS smoke,
       coalesce(CASE WHEN state <> 'sealed' THEN json_extract_string(tuning, 'design') END, 'fold') AS design
FROM store.rounds;

-- One outer fold is tuned on the test spectra of the others, so nothing of their round shows until it is read.
CREATE OR REPLACE VIEW store.round_names AS
SELECT r.id AS round_id, d.name AS dataset, r.number AS round, d.simulated, smoke
FROM store.marked_rounds r JOIN store.datasets d ON d.id = r.dataset_id WHERE design = 'fold' OR state = 'read';

CREATE OR REPLACE VIEW datasets AS
SELECT name, labeled, unlabeled, classes, peaks, grouped_by, simulated, fingerprint, created_at, created_by
FROM store.datasets ORDER BY created_at;

CREATE OR REPLACE VIEW filter_counts AS
SELECT d.name AS dataset, rule, label, dropped, simulated
FROM store.filter_counts JOIN store.datasets d ON d.id = dataset_id;

CREATE OR REPLACE VIEW categories AS
SELECT d.name AS dataset, map, label, category
FROM store.categories JOIN store.datasets d ON d.id = dataset_id;

CREATE OR REPLACE VIEW ledger AS
SELECT dataset, number AS round, state, n_test, n_test_groups, n_development, n_pool, test_fingerprint,
       sealed_at, sealed_by, frozen_at, frozen_by, read_at, read_by, r.simulated, d.id IS NULL AS deleted, plan,
       smoke, design
FROM store.marked_rounds r LEFT JOIN store.datasets d ON d.id = r.dataset_id ORDER BY sealed_at;

CREATE OR REPLACE VIEW trials AS
SELECT dataset, round, model, trial, state, macro_f1, seconds, config, error, simulated, smoke
FROM store.trials JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW finalists AS
SELECT dataset, round, model, trial, dev_macro_f1, optimistic, selected, config, simulated, smoke
FROM store.finalists JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW settings AS
SELECT dataset, round, model, name, value, searched, at_edge, importance, simulated, smoke
FROM store.settings JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW store.selected_fits AS
SELECT n.*, s.model, s.optimistic, f.*
FROM (SELECT round_id, model, optimistic, unnest(fit_keys) AS key FROM store.finalists WHERE selected) s
JOIN store.fits f USING (key) JOIN store.round_names n USING (round_id);

CREATE OR REPLACE VIEW development_scores AS
SELECT dataset, round, model, fold, seed, macro_f1, best_epoch, optimistic, simulated, smoke
FROM store.selected_fits;

CREATE OR REPLACE VIEW curves AS
SELECT dataset, round, model, fold, seed, epoch, val_macro_f1, cross_entropy, consistency, weight,
       gate_fraction, simulated, smoke
FROM store.selected_fits JOIN store.epochs USING (key, member);

CREATE OR REPLACE VIEW seed_scores AS
SELECT dataset, round, model, seed, macro_f1, accuracy, balanced_accuracy, ece, ece_floor, simulated, smoke
FROM store.seed_scores JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW scores AS
SELECT dataset, round, model, macro_f1, low, high, accuracy, balanced_accuracy, ece, dev_macro_f1,
       optimistic AS dev_optimistic, ece_floor, seeds, note, simulated, smoke
FROM store.scores
JOIN (
    SELECT round_id, model, avg(macro_f1) AS macro_f1, avg(accuracy) AS accuracy,
           avg(balanced_accuracy) AS balanced_accuracy, avg(ece) AS ece, avg(ece_floor) AS ece_floor,
           count(*) AS seeds
    FROM store.seed_scores GROUP BY ALL
) USING (round_id, model)
JOIN (SELECT * FROM store.finalists WHERE selected) USING (round_id, model)
JOIN store.round_names USING (round_id)
ORDER BY dataset, round, macro_f1 DESC, model;

-- A smoke round's verdict is withheld, and with it the part of the note that qualifies it. So are those that the protocol's
-- first revision got wrong: its intervals were too narrow to show a tie, and its ensemble had more labels than XGBoost.
CREATE OR REPLACE VIEW comparisons AS
SELECT dataset, round, model, baseline, difference, low, high, CASE WHEN NOT (smoke OR unsound) THEN verdict END AS verdict,
       CASE WHEN smoke THEN 'A smoke round gives no verdict.' || regexp_extract(' ' || note, ' The pool is empty.*')
            WHEN unsound THEN 'The verdict of an earlier release is withheld. The report judges this comparison again.'
            ELSE note END AS note,
       simulated, smoke
FROM (
    SELECT c.*, json_extract_string(plan, 'revision') IS NULL
                AND (verdict = 'no practical effect' OR model = 'ensemble') AS unsound
    FROM store.comparisons c JOIN store.rounds ON id = round_id
) JOIN store.round_names USING (round_id)
ORDER BY dataset, round, position;

CREATE OR REPLACE VIEW outer_scores AS
SELECT dataset, round, outer_fold, model, n_test, macro_f1, dev_macro_f1, config, length, simulated, smoke
FROM store.outer_scores JOIN store.round_names USING (round_id) ORDER BY dataset, round, outer_fold, model;

CREATE OR REPLACE VIEW outer_comparisons AS
SELECT dataset, round, outer_fold, model, baseline, difference, low, high, simulated, smoke
FROM store.outer_comparisons JOIN store.round_names USING (round_id) ORDER BY dataset, round, position, outer_fold;

CREATE OR REPLACE VIEW test_predictions AS
SELECT dataset, round, model, seed, particle_id, label, predicted, confidence, row, simulated, smoke, outer_fold
FROM store.predictions JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW reliability AS
SELECT dataset, round, model, bin, particles, confidence, accuracy, simulated, smoke
FROM store.reliability JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW replays AS
SELECT dataset, round, r.* EXCLUDE (round_id, outer_fold), simulated, smoke, outer_fold
FROM store.replays r JOIN store.round_names USING (round_id);

CREATE OR REPLACE VIEW failures AS
SELECT d.name AS dataset, number AS round, unnest(map_keys(failures)) AS model, unnest(map_values(failures)) AS error,
       d.simulated, smoke
FROM store.marked_rounds r JOIN store.datasets d ON d.id = r.dataset_id;

CREATE OR REPLACE VIEW store.dataset_names AS SELECT id AS dataset_id, name AS dataset, simulated FROM store.datasets;

CREATE OR REPLACE VIEW studies AS
SELECT dataset, study, round, preset, notes, finished_at, started_by, simulated, preset = 'smoke' AS smoke
FROM store.studies JOIN store.dataset_names USING (dataset_id);

-- A smoke study gives no verdict, and no study an interval on too few groups, whichever release stored it.
CREATE OR REPLACE VIEW store.shown_study_results AS
SELECT * REPLACE (
    CASE WHEN NOT smoke THEN verdict END AS verdict, CASE WHEN NOT smoke THEN worth END AS worth,
    CASE WHEN NOT smoke THEN worth_low END AS worth_low, CASE WHEN NOT smoke THEN worth_high END AS worth_high,
    CASE WHEN NOT few THEN score_low END AS score_low, CASE WHEN NOT few THEN score_high END AS score_high,
    CASE WHEN NOT few THEN low END AS low, CASE WHEN NOT few THEN high END AS high,
    CASE WHEN smoke THEN trim(regexp_replace(note, 'The effect may be smaller than the margin of [0-9.]+', ''))
    ELSE note END AS note
)
FROM (
    SELECT r.*, dataset, simulated, preset = 'smoke' AS smoke, starts_with(note, 'A verdict needs') AS few
    FROM store.study_results r JOIN store.studies USING (dataset_id, study) JOIN store.dataset_names USING (dataset_id)
);

CREATE OR REPLACE VIEW study_results AS
SELECT dataset, study, setting, model, macro_f1, score_low, score_high, difference, low, high, verdict, note, simulated,
       smoke
FROM store.shown_study_results ORDER BY dataset, study, position;

CREATE OR REPLACE VIEW label_budgets AS
SELECT dataset, labels_per_class, difference, low, high, verdict, setting = 'All labels' AS all_labels, labels,
       worth, worth_low, worth_high, note, simulated, smoke, model
FROM store.shown_study_results
WHERE study = 'labels' AND difference IS NOT NULL ORDER BY dataset, position;

CREATE OR REPLACE VIEW similarity AS
SELECT dataset, setting, similarity, accuracy, particles, simulated
FROM store.study_similarity JOIN store.dataset_names USING (dataset_id) ORDER BY dataset, position;

CREATE OR REPLACE VIEW suspects AS
SELECT dataset, particle_id, label, predicted, confidence, reason, row, simulated
FROM store.study_suspects JOIN store.dataset_names USING (dataset_id)
ORDER BY dataset, reason DESC, confidence DESC, position;

CREATE OR REPLACE VIEW pool_distance AS
SELECT dataset, peak, labeled_share, pool_share, auc, simulated
FROM store.study_pool JOIN store.dataset_names USING (dataset_id) ORDER BY dataset, position;
