import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseTypeName } from '../../../lib/sql/syntax/parse.ts';
import { UserError } from '../../../lib/user-error.ts';
import { datesIn, fixedDatesReason } from '../fixed-dates.ts';
import { type Action, mostCommon, type Original, pipelineName, type Source } from '../original.ts';
import { readJson } from '../read-json.ts';
import { fullName } from '../sql/table-name.ts';
import { tokensOf } from '../sql/text.ts';
import { actionOf } from './actions.ts';
import { hookReason } from './hooks.ts';
import { CATALOG, FULL_MANIFEST, MANIFEST, type Manifest, type Node } from './manifest.ts';
import { placeTests } from './place-tests.ts';
import { compiledOf, DbtProject, rawOf, tableOf } from './project.ts';
import { unitTestsOf } from './unit-tests.ts';

export interface DbtFiles {
  catalog?: string | undefined;
  fullRefresh?: string | undefined;
}

const BUILT = ['model', 'snapshot', 'seed', 'function', 'operation'];
const NOT_BUILT = ['test', 'analysis', 'sql_operation', 'rpc'];
const CLOCK = /run_started_at|modules\s*\.\s*datetime/;
const LOOK_UP = /\b(?:run_query|load_result|get_columns_in_relation|get_relations_by_\w+)\b/;
/**
 * A date this near to the compile may have come from a var. One further off is taken for a constant, unless Jinja reads
 * the clock.
 */
const NEAR_DAYS = 45;

function readManifest(file: string, format: typeof MANIFEST): Manifest {
  const manifest = readJson(file, format);
  const adapter = manifest.metadata.adapter_type ?? 'bigquery';
  if (adapter !== 'bigquery')
    throw new UserError(`This project was compiled for ${adapter}, and noroshi runs on BigQuery.`, { file });
  const models = Object.values(manifest.nodes).filter(
    ({ resource_type: type }) => type === 'model' || type === 'snapshot',
  );
  if (models.length > 0 && models.every((node) => compiledOf(node) === undefined))
    throw new UserError(`This manifest has no compiled SQL, as after \`dbt parse\`. ${format.advice}`, { file });
  return manifest;
}

function readFullManifest(file: string, { nodes }: Manifest): Manifest {
  const full = readManifest(file, FULL_MANIFEST);
  const moved = Object.values(full.nodes).find(
    (node) => fullName(tableOf(node)) !== fullName(tableOf(nodes[node.unique_id] ?? node)),
  );
  if (moved)
    throw new UserError(`The two manifests put ${moved.name} in different places. Compile both for one target.`, {
      file,
    });
  return full;
}

function sourceOf(node: Node, project: DbtProject): Source {
  const described = new Map(
    Object.values(node.columns).map(({ name, description }) => [name.toLowerCase(), description ?? undefined]),
  );
  const typed = project.catalogued(node).map(({ name, type }) => ({
    name,
    type: parseTypeName(type).value && type,
    description: described.get(name.toLowerCase()),
  }));
  const named = Array.from(described, ([name, description]) => ({ name, description }));
  return {
    table: tableOf(node),
    description: node.description ?? undefined,
    columns: typed.length > 0 ? typed : named,
  };
}

/** A hook of the whole run that gives no SQL has either nothing to do, or does it in Jinja. */
function isEmptyHook(node: Node, project: DbtProject): boolean {
  const sql = compiledOf(node);
  if (node.resource_type !== 'operation' || sql === undefined || tokensOf(sql).length > 0) return false;
  if (tokensOf(rawOf(node)).length > 0)
    project.addTodo(
      node,
      hookReason('hook', rawOf(node), 'it compiles to no SQL. If its Jinja does any work, write that as a script'),
    );
  return true;
}

/** `on-run-start` comes before all else and `on-run-end` after, each in its order. */
function orderRunHooks(actions: Action[], project: DbtProject): void {
  const hooks = (tag: string): Action[] =>
    actions
      .filter(({ id, tags }) => tags.includes(tag) && project.node(id)!.resource_type === 'operation')
      .sort((a, b) => (project.node(a.id)!.index ?? 0) - (project.node(b.id)!.index ?? 0));
  const [starts, ends] = [hooks('on-run-start'), hooks('on-run-end')];
  const others = actions.filter((action) => !starts.includes(action) && !ends.includes(action));
  const stages = [...starts.map((one) => [one]), others, ...ends.map((one) => [one])];
  // A hook's own `ref` orders nothing in dbt.
  for (const hook of [...starts, ...ends]) hook.dependencies = [];
  stages.slice(1).forEach((stage, at) => {
    for (const action of stage) action.dependencies = action.dependencies.concat(stages[at]!.map(({ id }) => id));
  });
}

/** Reports the dates and look-ups that Jinja fixed at compile time. */
function noteFrozenValues(action: Action, project: DbtProject, compiledAt: number): void {
  if (action.kind === 'omitted' || action.kind === 'seed') return;
  const node = project.node(action.id)!;
  const raw = rawOf(node);
  const uses = (pattern: RegExp): boolean => pattern.test(raw) || project.callsMacro(node, pattern);
  const dates = datesIn(action, compiledAt, uses(CLOCK) ? Infinity : NEAR_DAYS).filter(
    (date) => !raw.includes(date) && !node.config.begin?.startsWith(date),
  );
  if (dates.length > 0) project.addTodo(node, fixedDatesReason(dates, 'dbt'));
  else if ((CLOCK.test(raw) && !node.config.begin) || /\binvocation_id\b/.test(raw))
    project.addTodo(
      node,
      "It takes the time or the id of dbt's run from Jinja, which is now fixed. Write that with @run_time.",
    );
  if (uses(LOOK_UP))
    project.addTodo(
      node,
      'dbt looked up columns or values in BigQuery to compile it, and its SQL has those of that day. Edit it when they change.',
    );
}

function noteDisabled({ manifest, left }: DbtProject): void {
  for (const [id, [node]] of Object.entries(manifest.disabled)) {
    if (!node || id in manifest.nodes || !BUILT.includes(node.resource_type ?? '')) continue;
    left.push({
      name: `${node.schema}.${node.alias ?? node.name}`,
      reason: 'It is disabled, so dbt did not compile it. If you need it, enable it and import again.',
    });
  }
}

function inlinedModels(nodes: Node[], project: DbtProject): Original['absorbed'] {
  return [...project.inlined].flatMap((id) => {
    const reader = nodes.find(
      (node) => !project.inlined.has(node.unique_id) && node.extra_ctes.some((cte) => cte.id === id),
    );
    return reader ? { table: tableOf(project.node(id) ?? reader), id: reader.unique_id } : [];
  });
}

export function readDbt(file: string, files: DbtFiles): Original {
  const manifest = readManifest(file, MANIFEST);
  const beside = join(dirname(file), 'catalog.json');
  const catalog = files.catalog ?? (existsSync(beside) ? beside : undefined);
  const full = files.fullRefresh === undefined ? undefined : readFullManifest(files.fullRefresh, manifest);
  const project = new DbtProject(manifest, catalog === undefined ? undefined : readJson(catalog, CATALOG));
  const nodes = Object.values({ ...manifest.nodes, ...manifest.functions }).filter(
    (node) => BUILT.includes(node.resource_type) && node.config.enabled !== false && !isEmptyHook(node, project),
  );
  const actions = nodes.map((node) => actionOf(node, { project, file, full }));
  const compiledAt = Date.parse(manifest.metadata.generated_at ?? '') || statSync(file).mtimeMs;
  const added = placeTests(actions, project);
  orderRunHooks([...actions, ...added], project);
  for (const action of actions) noteFrozenValues(action, project, compiledAt);
  const unitTests = unitTestsOf(project);
  noteDisabled(project);
  for (const node of Object.values(manifest.nodes))
    if (![...BUILT, ...NOT_BUILT].includes(node.resource_type))
      project.addTodo(node, `It is a ${node.resource_type}, which import does not know. Write it as a script.`);
  const hasViews = nodes.some(
    ({ config, unique_id: id }) => config.materialized === 'ephemeral' && !project.inlined.has(id),
  );
  return {
    tool: 'dbt',
    name: pipelineName(manifest.metadata.project_name ?? mostCommon(nodes.map((node) => node.package_name)) ?? 'dbt'),
    project: mostCommon(nodes.map(({ database }) => database)),
    compiledAt,
    actions: [...actions, ...added],
    sources: Object.values(manifest.sources).map((node) => sourceOf(node, project)),
    unitTests,
    absorbed: inlinedModels(nodes, project),
    left: project.left,
    notes: hasViews ? ['Each ephemeral model is now a view, so that its SQL stands once.'] : [],
  };
}
