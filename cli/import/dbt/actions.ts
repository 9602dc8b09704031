// What each of dbt's nodes does.
import { quoteIfNeeded } from '../../../lib/sql/plain-names.ts';
import {
  type Action,
  type Model,
  type Operation,
  type Seed,
  type Strategy,
  type Test,
  Unconvertible,
} from '../original.ts';
import { alike } from '../sql/branches.ts';
import { inBrackets, tidy, unquoted } from '../sql/text.ts';
import { ICEBERG_REASON, tableSettingsOf } from '../table-settings.ts';
import { hookReason, hooksOf } from './hooks.ts';
import { type Build, incrementalBuild } from './incremental.ts';
import { columnDescriptionsOf, layoutOf } from './layout.ts';
import type { Manifest, Node } from './manifest.ts';
import { type DbtProject, relationOf, tableOf } from './project.ts';
import { seedFileOf } from './seeds.ts';
import { snapshotBuild } from './snapshots.ts';

export interface Inputs {
  project: DbtProject;
  /** The manifest's path. */
  file: string;
  full: Manifest | undefined;
}

const WHOLE = new Map<string, Strategy>([
  ['table', { write: 'table' }],
  ['view', { write: 'view' }],
  ['ephemeral', { write: 'view' }],
  ['materialized_view', { write: 'materialized_view' }],
]);

const stepOf = (node: Node): Omit<Action, 'kind'> => ({
  id: node.unique_id,
  table: tableOf(node),
  dependencies: node.depends_on.nodes,
  description: node.description ?? undefined,
  tags: node.tags,
  tests: [],
});

function compiled(node: Node, project: DbtProject): string {
  if (node.language && node.language !== 'sql')
    throw new Unconvertible(`It is written in ${node.language}. Run it as a container, or write it in SQL.`);
  const sql = project.sqlOf(node);
  if (sql !== undefined) return sql;
  throw new Unconvertible(
    'The manifest does not have its compiled SQL. Run `dbt compile` with no --select, and import again.',
  );
}

function copyOf(node: Node, project: DbtProject): Build {
  const inputs = node.depends_on.nodes.flatMap((id) => project.node(id) ?? []);
  const query = inputs.map((input) => `SELECT * FROM ${relationOf(input)}`).join('\nUNION ALL BY NAME\n');
  return {
    strategy: { write: node.config.copy_materialization === 'incremental' ? 'append' : 'table' },
    query: alike(query),
  };
}

function buildOf(node: Node, { project, full }: Inputs): Build {
  const { materialized, catalog_name: catalog, table_format: format } = node.config;
  const sql = compiled(node, project);
  if ((catalog && catalog !== 'info_schema') || format === 'iceberg') throw new Unconvertible(ICEBERG_REASON);
  if (node.resource_type === 'snapshot') return snapshotBuild(node, sql);
  if (materialized === 'incremental')
    return incrementalBuild(node, sql, project.sqlOf(full?.nodes[node.unique_id]), project);
  if (materialized === 'copy') return copyOf(node, project);
  const strategy = WHOLE.get(materialized ?? 'view');
  if (strategy) return { strategy, query: alike(sql) };
  throw new Unconvertible(
    `Its materialization, ${materialized}, is a macro, which the manifest does not show at work. Write it as a SELECT or a script.`,
  );
}

/** BigQuery enforces only NOT NULL. */
function contractOf(node: Node, project: DbtProject): Test[] {
  if (!node.config.contract?.enforced) return [];
  project.addTodo(
    node,
    'Of its contract, only `not_null` is kept, as a check. `check` holds its columns to what their readers need. Add keys in a script, with ALTER TABLE.',
  );
  const required = Object.values(node.columns).filter(
    ({ name, constraints }) => !name.includes('.') && constraints.some(({ type }) => type === 'not_null'),
  );
  return required.length > 0 && node.config.materialized !== 'view'
    ? [{ severity: 'checks', group: { not_null: required.map(({ name }) => unquoted(name)) } }]
    : [];
}

function modelOf(node: Node, inputs: Inputs): Model {
  const { project } = inputs;
  const { materialized, sql_header: header, on_schema_change: onChange } = node.config;
  const { declared, guard, ...build } = buildOf(node, inputs);
  const model = { ...stepOf(node), kind: 'model', ...build } as const;
  // An ephemeral model's settings for tables, and its hooks, come from its folder and do nothing.
  if (materialized === 'ephemeral')
    return {
      ...model,
      before: alike([]),
      after: alike([]),
      layout: { clusterBy: [], options: {}, columnDescriptions: columnDescriptionsOf(node) },
    };
  const hooks = hooksOf(node, 'pre', project);
  const own = [header ?? [], guard ?? []].flat();
  return {
    ...model,
    before: { first: [...hooks.first, ...own], later: [hooks.later, declared ?? [], own].flat() },
    after: hooksOf(node, 'post', project),
    layout: layoutOf(node, build.strategy.write, project),
    tests: contractOf(node, project),
    isProtected: node.resource_type === 'snapshot' || node.config.full_refresh === false,
    addsColumns:
      node.resource_type === 'snapshot' || onChange === 'append_new_columns' || onChange === 'sync_all_columns',
  };
}

function seedOf(node: Node, { project, file }: Inputs): Seed {
  const { path, settings } = seedFileOf(node, file, project);
  for (const sql of hooksOf(node, 'pre', project).first)
    project.addTodo(
      node,
      hookReason('pre-hook', sql, "a seed has none. Put it in a script, and name that in the seed's `after:`"),
    );
  // dbt neither partitions nor clusters a seed.
  const layout = layoutOf(
    { ...node, config: { ...node.config, partition_by: undefined, cluster_by: [] } },
    'table',
    project,
  );
  const stated = tableSettingsOf({ layout, strategy: { write: 'table' } });
  if (!stated)
    project.addTodo(node, "Its table's options are left out, since they are not constants. Set them in a script.");
  const own = {
    ...settings,
    options: stated?.options,
    grants: layout.grants,
    column_descriptions: layout.columnDescriptions,
  };
  return { ...stepOf(node), kind: 'seed', path, settings: own, after: hooksOf(node, 'post', project).first };
}

function functionOf(node: Node, project: DbtProject): Operation {
  const parameters = node.arguments.map(({ name, data_type: type }) => `${quoteIfNeeded(name)} ${type}`).join(', ');
  const returns = node.returns ? ` RETURNS ${node.returns.data_type}` : '';
  const sql = `CREATE OR REPLACE FUNCTION ${relationOf(node)}(${parameters})${returns} AS ${inBrackets(tidy(compiled(node, project)))};`;
  return { ...stepOf(node), kind: 'operation', scripts: [sql] };
}

export function actionOf(node: Node, inputs: Inputs): Action {
  const { project } = inputs;
  try {
    if (project.inlined.has(node.unique_id)) return { ...stepOf(node), kind: 'omitted' };
    if (node.resource_type === 'seed') return seedOf(node, inputs);
    if (node.resource_type === 'function') return functionOf(node, project);
    if (node.resource_type !== 'operation') return modelOf(node, inputs);
    return { ...stepOf(node), kind: 'operation', scripts: [compiled(node, project)] };
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    project.addTodo(node, error.message);
    return { ...stepOf(node), kind: 'omitted' };
  }
}
