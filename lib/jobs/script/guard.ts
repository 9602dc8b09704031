// Keeps the user's SQL from dropping a table's access rules, its expiry or its required partition filter.
import type { Job, Manifest } from '../../compiler/manifest.ts';
import { inProject } from '../../compiler/naming.ts';
import { loadRevision, readCatalogue } from '../../engine/catalogue.ts';
import type { Task } from '../../engine/job-kind.ts';
import type { TableInfo } from '../../ports/warehouse.ts';
import { readScript, type Script } from '../../sql/effects/script.ts';
import { mayBeSameName } from '../../sql/paths.ts';
import { lineAt } from '../../sql/syntax/position.ts';
import { fillTemplate } from '../../sql/template.ts';
import { inDefaultDatasets, isWholeName, namedAsReplaced } from './at-stake.ts';
import type { Insertion } from './insertions.ts';
import { ruleOnReplacements } from './replacements.ts';
import { storedProcedure } from './stored-procedures.ts';
import { changeOf } from './table-changes.ts';
import { proceduresIn, unfold, type Procedure, type Unfolded } from './unfold.ts';

export type Guarded = { insertions: Insertion[] } | { refusal: string; part: number; line: number };

/** Looks for the procedures that are called in this pipeline's files, then in the others', and then in the warehouse. */
async function unfoldWithProcedures(task: Task, scripts: Script[], tables: string[]): Promise<Unfolded[]> {
  const { ports, manifest, time } = task;
  const procedures = new Map<string, Procedure>();
  const sought = new Set<string>();
  let others: Manifest[] | undefined;
  const filesOf = (name: string, manifests: Manifest[]): string[] =>
    manifests
      .flatMap(({ jobs }) => jobs)
      .filter(({ defines }) => defines?.some((definition) => mayBeSameName(definition.name, name)))
      .flatMap(({ action }) => (action.kind === 'script' ? fillTemplate(action.sql, time) : []));

  for (;;) {
    const statements = unfold(scripts, { tables, procedures, project: manifest.naming?.environment?.project });
    const unknown = statements.flatMap(({ step: { kind, target } }) =>
      kind === 'call' && target && !sought.has(target.name) ? target.name : [],
    );
    if (unknown.length === 0) return statements;
    for (const name of new Set(unknown)) {
      sought.add(name);
      const own = filesOf(name, [manifest]);
      // A test has only its own pipeline, and a warehouse that started empty.
      if (own.length === 0 && ports.settings.scratch) continue;
      const files = own.length > 0 ? own : filesOf(name, (others ??= await readManifests(ports)));
      const texts = files.length > 0 ? files : await storedProcedure(task, name);
      for (const file of texts) for (const found of proceduresIn(readScript(file))) procedures.set(...found);
    }
  }
}

async function readManifests(ports: Task['ports']): Promise<Manifest[]> {
  const entries = await readCatalogue(ports);
  const graphs = await Promise.all(entries.map(({ pipeline, revision }) => loadRevision(ports, pipeline, revision)));
  return graphs.map(({ manifest }) => manifest);
}

/**
 * `parts` run one after another. A step passes the same `dropped` with each of its queries, so that a CREATE knows what
 * an earlier DROP removed. SQL that replaces nothing makes no call to the warehouse.
 */
export async function guard(task: Task, parts: string[], dropped = new Map<string, TableInfo>()): Promise<Guarded> {
  const { ports, manifest, job } = task;
  // Include names in strings, since a string may be passed to a procedure that executes it.
  const inText = parts.flatMap(namedAsReplaced).filter((name) => name !== undefined);
  const spellings = [...job.writes.filter(isWholeName), ...inDefaultDatasets(task, parts.join('\n')), ...inText];
  const writes = [...new Set(spellings.map((name) => inProject(name, manifest.naming?.environment?.project)))];
  const statements = await unfoldWithProcedures(
    task,
    parts.map((sql) => readScript(sql)),
    writes,
  );
  const changes = statements.map((one) => changeOf(one, writes));
  const removed = changes.flatMap(({ removes }) => removes);
  const concerned = [
    ...(removed.length + dropped.size > 0
      ? changes.flatMap(({ makes, source }) => [...makes, ...(source ? [source.table] : [])])
      : []),
    ...removed,
    ...(statements.some(({ isUnseen }) => isUnseen) ? writes : []),
  ];
  const names = [...new Set(concerned)].filter(isWholeName);
  const found = await Promise.all(names.map(async (name) => dropped.get(name) ?? ports.warehouse.describe(name)));
  const tables = new Map(names.map((name, at) => [name, found[at]]));

  const writers = manifest.jobs.filter((other) => other.id !== job.id || job.action.kind !== 'script');
  const ruling = ruleOnReplacements({
    statements,
    writes,
    tables,
    dropped: names.filter((name) => dropped.has(name)),
    isMadeElsewhere: (table) => writers.some((other) => other.writes.includes(table)),
    remakerWithout(table, option) {
      const later = manifest.jobs.filter(({ level, writes }) => level > job.level && writes.includes(table));
      const setsIt = ({ action }: Job): boolean => JSON.stringify(action).toLowerCase().includes(option);
      return later.some(setsIt) ? undefined : later[0]?.id;
    },
  });
  if ('refusal' in ruling) {
    const { part, offset } = ruling.origin;
    return { refusal: ruling.refusal, part, line: lineAt(parts[part]!, offset) };
  }
  for (const [name, info] of tables) {
    if (info && ruling.dropped.includes(name)) dropped.set(name, info);
    else dropped.delete(name);
  }
  return { insertions: ruling.insertions };
}
