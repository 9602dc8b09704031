// An incremental model: its strategy, and both branches of its query.
import { quoteIfNeeded } from '../../../lib/sql/plain-names.ts';
import { quoteString } from '../../../lib/sql/quote.ts';
import { type Model, type Strategy, Unconvertible } from '../original.ts';
import { alike, type Branches } from '../sql/branches.ts';
import { readsTable } from '../sql/reads.ts';
import { codeOf, unquoted } from '../sql/text.ts';
import { onTarget } from '../table-settings.ts';
import { branchesOf } from './branches.ts';
import { namesFor } from './hooks.ts';
import { type Part, readTemplate } from './jinja.ts';
import { partitioningIn, partitionStart, typeOf } from './layout.ts';
import type { Node } from './manifest.ts';
import { type DbtProject, rawOf, relationOf, tableOf } from './project.ts';

/** `declared` goes before the model's own header in later runs, and `guard` after it in all. */
export type Build = Pick<Model, 'strategy' | 'query' | 'isIdempotent'> & { declared?: string; guard?: string };

const DEPENDS_ON_INCREMENTAL =
  /\bis_incremental\b|should_full_refresh|FULL_REFRESH|(?:load|get)_relation\s*\(\s*(?:database\s*=\s*)?this\b/;
const MAX_PARTITION = '_dbt_max_partition';
const ADVICE = 'Compile where the table exists and also with --full-refresh, and import both manifests';

function strategyOf(node: Node, project: DbtProject): Strategy {
  const { config } = node;
  const name = config.incremental_strategy ?? 'merge';
  if (name === 'insert_overwrite' || name === 'microbatch') {
    const partitioning = partitioningIn(config);
    if (!partitioning)
      throw new Unconvertible(`Its strategy, ${name}, needs \`partition_by\`. Fix the model, and import again.`);
    if (Number(partitioning.range?.interval) > 1)
      project.addTodo(
        node,
        'A run replaces each range that a new row lies in. Older versions of dbt replaced only the rows with the same value, so see that its query gives whole ranges.',
      );
    const listed = config.partitions.length > 0;
    return {
      write: 'overwrite',
      ...(listed && { replaces: `${partitionStart(partitioning)} IN (${config.partitions.join(', ')})` }),
    };
  }
  if (name !== 'merge')
    throw new Unconvertible(`Its strategy, ${name}, is not one of BigQuery's adapter. Write it as a script.`);
  if (config.unique_key.length === 0) return { write: 'append' };
  const { merge_update_columns: updates, merge_exclude_columns: keeps } = config;
  return {
    write: 'merge',
    key: config.unique_key.map(unquoted),
    only: (config.predicates.length > 0 ? config.predicates : config.incremental_predicates).map(onTarget),
    ...(updates.length > 0 && { updates: updates.map(unquoted) }),
    ...(keeps.length > 0 && { keeps: keeps.map(unquoted) }),
  };
}

const looksLater = (node: Node, sql: string): boolean => sql.includes(MAX_PARTITION) || readsTable(sql, tableOf(node));

/** Knows the names of tables, and `list | join(',')` of the list that the model gives as its `partitions`. */
function valuesFor(node: Node, project: DbtProject): (expression: string) => Part {
  const names = namesFor(node, project);
  const [, list, rest = ''] = /\bpartitions\s*=\s*(\w+)\s*[,)]([^]*)/.exec(rawOf(node)) ?? [];
  const isChangedLater = new RegExp(`\\b${list}\\b(?!\\s*\\|)`).test(rest);
  return (expression) => {
    const [, name, , separator] = /^(\w+)\s*\|\s*join\(\s*(['"])([ ,]+)\2\s*\)$/.exec(expression) ?? [];
    const isKnown = name !== undefined && name === list && !isChangedLater && node.config.partitions.length > 0;
    return isKnown ? node.config.partitions.join(separator) : names(expression);
  };
}

/** The branches that can be recovered. `full` is the model's SQL in a manifest compiled with --full-refresh. */
function knownBranches(
  node: Node,
  sql: string,
  full: string | undefined,
  project: DbtProject,
): Partial<Branches<string>> {
  const { template, unread } = readTemplate(rawOf(node), valuesFor(node, project));
  // Some versions leave the source out of the manifest, or put one word in its place.
  const isHidden =
    unread.some((text) => DEPENDS_ON_INCREMENTAL.test(text)) ||
    project.callsMacro(node, DEPENDS_ON_INCREMENTAL) ||
    !/\s/.test(rawOf(node));
  if (!isHidden && template.every((part) => typeof part !== 'object')) return alike(sql);
  const found = branchesOf(template, sql, !isHidden);
  if (full !== undefined && codeOf(full) !== codeOf(sql)) {
    const areSwapped = found.first === sql || (looksLater(node, full) && !looksLater(node, sql));
    return areSwapped ? { first: sql, later: full } : { first: full, later: sql };
  }
  if ((found.first ?? found.later) !== undefined) return found;
  return looksLater(node, sql) ? { later: sql } : { first: sql };
}

/** Where one branch is missing, a run that would need it fails, unless the other gives the same rows. */
function withBranches(
  node: Node,
  strategy: Strategy,
  { first, later }: Partial<Branches<string>>,
  project: DbtProject,
): Build {
  if (first !== undefined && later !== undefined) return { strategy, query: { first, later } };
  const guard = (condition: string, lacking: string): string =>
    `ASSERT ${condition} AS ${quoteString(`The import lacked the query for ${lacking}. See IMPORT.md.`)};`;
  if (later !== undefined) {
    project.addTodo(
      node,
      `The manifest lacks its query for a first build, so it can go on with its table and can't make one. ${ADVICE}.`,
    );
    return { strategy, query: alike(later), guard: guard('@incremental', 'a first build') };
  }
  const isHarmless = strategy.write === 'merge';
  const effect = isHarmless
    ? 'each run merges all that the one which it has gives'
    : 'it stops once its table has rows';
  project.addTodo(node, `The manifest does not show its query for \`is_incremental()\`, so ${effect}. ${ADVICE}.`);
  return { strategy, query: alike(first!), ...(!isHarmless && { guard: guard('NOT @incremental', 'later runs') }) };
}

/** The start of the batch that lies so many after the present one. */
function batchStart(size: string, offset: number): string {
  const shift = `INTERVAL ${offset} ${size}`;
  if (size === 'HOUR') return `TIMESTAMP_ADD(TIMESTAMP_TRUNC(CURRENT_TIMESTAMP(), HOUR), ${shift})`;
  return `TIMESTAMP(DATE_ADD(${size === 'DAY' ? 'CURRENT_DATE()' : `DATE_TRUNC(CURRENT_DATE(), ${size})`}, ${shift}))`;
}

/** dbt narrows each input that has an `event_time` only as it runs a batch. */
function inBatches(node: Node, query: Branches<string>, project: DbtProject): Branches<string> {
  const { batch_size: unit, begin, lookback } = node.config;
  if (!unit || !begin)
    throw new Unconvertible('A microbatch needs `batch_size` and `begin`. Fix the model, and import again.');
  const size = unit.toUpperCase();
  const inputs = node.depends_on.nodes
    .flatMap((id) => project.node(id) ?? [])
    .filter(({ config }) => config.event_time);
  if (
    inputs.some(
      (input) =>
        query.later.includes(`(select * from ${relationOf(input)} where `) || project.inlined.has(input.unique_id),
    )
  )
    throw new Unconvertible('The manifest has the query of one batch. Import one from `dbt compile`.');
  if (/\b(?:over|group|join|limit|distinct)\b/i.test(query.later) || rawOf(node).includes('.render()'))
    project.addTodo(
      node,
      'dbt ran a query for each batch, and here one covers all that are due. See that no window, group or join reaches across batches, and that each input with an `event_time` is to be narrowed.',
    );
  const narrowed = (sql: string, from: string): string =>
    inputs.reduce((text, input) => {
      const time = `CAST(${input.config.event_time} AS TIMESTAMP)`;
      const rows = `(\n  SELECT * FROM ${relationOf(input)}\n  WHERE ${time} >= ${from}\n    AND ${time} < ${batchStart(size, 1)}\n)`;
      return text.replaceAll(relationOf(input), () => rows);
    }, sql);
  return {
    first: narrowed(query.first, `TIMESTAMP_TRUNC(TIMESTAMP ${quoteString(begin)}, ${size})`),
    later: narrowed(query.later, batchStart(size, -(lookback ?? 1))),
  };
}

export function incrementalBuild(node: Node, sql: string, full: string | undefined, project: DbtProject): Build {
  const build = withBranches(node, strategyOf(node, project), knownBranches(node, sql, full, project), project);
  if (node.config.incremental_strategy === 'microbatch') build.query = inBatches(node, build.query, project);
  const partitioning = partitioningIn(node.config);
  if (!partitioning || !build.query.later.includes(MAX_PARTITION)) return build;
  const column = quoteIfNeeded(unquoted(partitioning.field));
  const greatest = `(SELECT MAX(${column}) FROM ${relationOf(node)} WHERE ${column} IS NOT NULL)`;
  return { ...build, declared: `DECLARE ${MAX_PARTITION} ${typeOf(partitioning)} DEFAULT ${greatest};` };
}
