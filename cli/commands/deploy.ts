import { join, resolve } from 'node:path';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import type { Project } from '../../lib/compiler/driver/project.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { counted } from '../../lib/counted.ts';
import type { LookPorts } from '../../lib/engine/job-kind.ts';
import { UserError } from '../../lib/user-error.ts';
import { operatorName } from '../backend/backend.ts';
import { isSameJson } from '../deploy/changes.ts';
import { checkReaders } from '../deploy/check-readers.ts';
import { compileFor, projectsAt } from '../deploy/compile-for.ts';
import { catalogueOf, provisionsOf, withDeployed, type Deployed } from '../deploy/deployed.ts';
import { comparePlans, compileWithMoves } from '../deploy/moves.ts';
import {
  checkProvisions,
  checkPlans,
  planDeploy,
  planRetirement,
  planRollback,
  applyPlans,
  type PipelinePlan,
} from '../deploy/release.ts';
import { reportOnDeploy } from '../plan/deployed.ts';
import { asJson, asText } from '../plan/formats.ts';
import type { Report } from '../plan/report.ts';
import { ownerOf, readEnvironment } from '../project/environments.ts';
import { findPipelines } from '../project/find-pipelines.ts';
import { refuseHiddenReads } from '../project/outside-views.ts';
import { folderOf } from '../project/read-pipelines.ts';
import { checkEdits } from '../revisions/check-edits.ts';
import type { Publisher } from '../revisions/publish.ts';
import { declaredIn } from '../revisions/stated.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { colours, print, printable, printJson, warn } from '../terminal/output.ts';

interface DeployOptions extends SharedOptions {
  env: string;
  dryRun?: boolean;
  rollback?: string;
  to?: string;
  retire?: string;
  takeOver?: boolean;
  force?: boolean;
  by?: string;
}

export default async function deploy(path: string, options: DeployOptions): Promise<void> {
  const { env, dataset, rollback, retire, to, takeOver, by = operatorName() } = options;
  if (rollback !== undefined && retire !== undefined) throw new UserError('Give --rollback or --retire, not both.');
  if (to !== undefined && (rollback ?? retire) === undefined)
    throw new UserError('--to goes with --rollback PIPELINE or --retire PIPELINE.');
  const { file, ...environment } = readEnvironment(env);
  const owner = ownerOf(environment, file);
  const publisher = { owner, by, takeOver };
  const compile = (folder: string, catalogue: Manifest[]): Compiled =>
    compileFor(folder, environment, file, { dataset, catalogue });

  async function plan(ports: LookPorts, deployed: Deployed): Promise<{ plans: PipelinePlan[]; compiled?: Compiled }> {
    if (rollback !== undefined) return { plans: [await planRollback(ports, deployed, rollback, to)] };
    const retirements = retire === undefined ? [] : [planRetirement(deployed, retire)];
    const folder = retire === undefined ? path : to;
    if (folder === undefined) return { plans: retirements };
    const compiled = await compileWithMoves(ports, deployed, { folder, retire, owner, compile, context: options });
    if (compiled.manifests.some(({ pipeline }) => pipeline === retire))
      throw new UserError(`${folder} holds ${retire} itself. Name the folder that takes its place.`);
    if (retire === undefined && resolve(path) === resolve(file.folder, 'pipelines'))
      warnOfOrphans(path, deployed, publisher, env);
    return { plans: [...retirements, ...planDeploy(deployed, compiled.manifests)], compiled };
  }

  await withDeployed(environment, async (deployed, ports) => {
    const provisions = provisionsOf(deployed, env);
    const { plans, compiled } = await plan(ports, deployed);
    const notes = [
      ...checkPlans(plans, deployed, publisher, { force: options.force, now: ports.clock.now() }),
      ...checkProvisions(plans, provisions),
      ...(compiled?.notes ?? []).flatMap(({ kind, file, message }) => (kind === 'clock' ? `${file}: ${message}` : [])),
    ];
    const comparison = await comparePlans(ports, deployed, plans, compiled?.project);
    // A rollback or a retirement compiles nothing, but the files may say that a table is now another tool's.
    const projects = (): Project[] => (compiled ? [compiled.project] : projectsAt(path, environment, dataset));
    const pathOf = (pipeline: string): string => folderOf(pipeline, compiled?.project) ?? join(path, pipeline);
    await checkEdits(ports, comparison, declaredIn(projects), { ...options, pathOf });
    const { after, changing } = comparison;
    if (compiled) await refuseHiddenReads(ports.warehouse, compiled, after);
    const release = { before: catalogueOf(deployed), after, changing };
    notes.push(...(await checkReaders(ports.warehouse, release, compiled, { ...options, pathOf })));
    for (const note of notes) warn(`note: ${note}`);
    // Before the switch, while the records still tell what has run.
    const effects = await reportOnDeploy(ports, deployed, comparison, compiled?.project, { ...options, pathOf });
    if (!options.dryRun) await applyPlans(ports, plans, publisher, comparison);
    report(plans, effects, options);
  });
}

/** Deleting a folder does not retire its pipeline, so say that it still runs. */
function warnOfOrphans(path: string, { pipelines }: Deployed, { owner }: Publisher, env: string): void {
  const present = new Set(findPipelines(path).map(({ name }) => name));
  for (const [name, { entry }] of pipelines) {
    if (present.has(name) || !isSameJson(entry.owner, owner)) continue;
    warn(`note: ${name} is not in ${path} and still runs; to stop it: noroshi deploy --env ${env} --retire ${name}`);
  }
}

const JOBS_LISTED = 20;

function report(plans: PipelinePlan[], effects: Report, { env, format, dryRun = false }: DeployOptions): void {
  if (format === 'json') {
    const pipelines = plans.map(({ pipeline, action, from, manifest, changes }) => ({
      pipeline,
      action,
      from,
      to: manifest?.revision,
      ...changes,
    }));
    return printJson({ environment: env, dryRun, pipelines, plan: asJson(effects) });
  }
  for (const { pipeline, action, from, manifest, changes } of plans) {
    const revisions = [...new Set([from, manifest?.revision])].filter(Boolean).join(' -> ');
    print(`${colours.bold(action.padEnd(10))}${pipeline}  ${colours.dim(revisions)}`);
    const { settings = [], added = [], changed = [], removed = [] } = changes ?? {};
    const lines = [
      ...settings.map((name) => `~ ${name}:`),
      ...removed.map((id) => `- ${id}`),
      ...changed.map((id) => `~ ${id}`),
      ...added.map((id) => `+ ${id}`),
    ];
    for (const line of lines.slice(0, JOBS_LISTED)) print(`  ${printable(line)}`);
    if (lines.length > JOBS_LISTED) print(`  and ${lines.length - JOBS_LISTED} more`);
  }
  // In a first deploy every job is new, and the list above has said so.
  const isNews = effects.jobs.some(
    ({ manifest }) => plans.find((one) => one.pipeline === manifest.pipeline)?.action !== 'add',
  );
  if (isNews || effects.stops.length > 0) print(`\n${asText(effects, JOBS_LISTED)}\n`);
  const count = plans.filter(({ action }) => action !== 'keep').length;
  const pipelines = counted(count, 'pipeline');
  if (count === 0) print(`${env} is up to date.`);
  else
    print(
      dryRun
        ? `This would change ${pipelines} in ${env}.`
        : `Changed ${pipelines} in ${env}. Open runs keep their revisions.`,
    );
}
