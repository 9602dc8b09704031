import { expect, test } from 'vitest';
import { redirect } from '../../../cli/testing/redirect.ts';

const moved = (sql: string) => redirect(sql, (name) => `moved.${name.split('.').at(-1)}`, 'job.sql');

test.each([
  [
    "SELECT t.a, 'd.t' FROM `p-1`.d.t JOIN d.u_* USING (a)",
    "SELECT t.a, 'd.t' FROM `moved`.`t` JOIN `moved.u_*` USING (a)",
  ],
  ['WITH t AS (SELECT d.f(1)) SELECT * FROM t', 'WITH t AS (SELECT `moved`.`f`(1)) SELECT * FROM t'],
  [
    'CREATE TEMP TABLE x AS SELECT 1; INSERT d.t SELECT * FROM x',
    'CREATE TEMP TABLE x AS SELECT 1; INSERT `moved`.`t` SELECT * FROM x',
  ],
  [
    'IF EXISTS (SELECT 1 FROM d.t) THEN CALL d.p(); END IF',
    'IF EXISTS (SELECT 1 FROM `moved`.`t`) THEN CALL `moved`.`p`(); END IF',
  ],
  ['DECLARE n DEFAULT (SELECT 1 FROM d.t)', 'DECLARE n DEFAULT (SELECT 1 FROM `moved`.`t`)'],
  ['CREATE TABLE d.t CLONE d.u', 'CREATE TABLE `moved`.`t` CLONE `moved`.`u`'],
  [
    'MERGE d.t USING d.u ON FALSE WHEN MATCHED THEN DELETE',
    'MERGE `moved`.`t` USING `moved`.`u` ON FALSE WHEN MATCHED THEN DELETE',
  ],
  ['DELETE d\n.t WHERE TRUE', 'DELETE `moved`.`t`\n WHERE TRUE'],
])('every name is moved in %s', (sql, expected) => {
  expect(moved(sql)).toBe(expected);
});

test.each([
  ["EXECUTE IMMEDIATE 'DROP TABLE d.t'", 'EXECUTE IMMEDIATE'],
  ["EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT 1", 'EXPORT DATA'],
  ["LOAD DATA INTO d.t FROM FILES (uris = ['gs://b/x'])", 'LOAD DATA'],
  ['DROP SCHEMA d CASCADE', 'DROP SCHEMA'],
  ["GRANT `roles/x` ON TABLE d.t TO 'allUsers'", 'GRANT'],
  ["CREATE EXTERNAL TABLE d.t OPTIONS (uris = ['gs://b/x'])", 'CREATE EXTERNAL'],
  ["SET @@dataset_id = 'd'", 'SET @@dataset_id'],
  ['SELECT * FROM `d.INFORMATION_SCHEMA.TABLES`', 'INFORMATION_SCHEMA'],
  ["SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1')", 'EXTERNAL_QUERY'],
  ["CALL BQ.REFRESH_MATERIALIZED_VIEW('d.v')", 'CALL BQ'],
  ['SELECT * FROM ML.PREDICT(MODEL d.m, TABLE d.t)', 'a model'],
  ['IF FALSE THEN CREATE TEMP TABLE d.t (a INT64); END IF; DROP TABLE d.t', 'a temporary d.t'],
  ['SELECT * FROM t', 't, which has no dataset,'],
])('%s is refused by name, at its line', (sql, what) => {
  expect(() => moved(`SELECT 1;\n${sql}`)).toThrow(new RegExp(`^job.sql:2: ${what}.* can't be kept inside`));
});
