// Compares a deploy with what is deployed, and finds the jobs that it would leave running in two pipelines.
import { posix } from 'node:path';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import type { Project } from '../../lib/compiler/driver/project.ts';
import { compare, donorsOf, type Comparison } from '../../lib/compiler/edits/comparison.ts';
import { UnsafeEditError } from '../../lib/compiler/edits/error.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { CompileError } from '../../lib/compiler/problems.ts';
import type { Owner } from '../../lib/engine/catalogue.ts';
import type { LookPorts } from '../../lib/engine/job-kind.ts';
import type { ReadPorts } from '../../lib/engine/store.ts';
import { commandLine, type CommandContext } from '../../lib/frontends/remedies.ts';
import { findPipelines, findSiblings } from '../project/find-pipelines.ts';
import { withOutsideClocks } from '../project/outside-clocks.ts';
import { folderOf } from '../project/read-pipelines.ts';
import { readPasts } from '../revisions/check-edits.ts';
import { formerNames } from '../revisions/stated.ts';
import { isSameJson } from './changes.ts';
import { catalogueOf, type Deployed } from './deployed.ts';
import { manifestsAfter, type PipelinePlan } from './release.ts';

async function compareWith(
  ports: ReadPorts,
  { pipelines, retired = [] }: Deployed,
  { after, changing, project }: { after: Manifest[]; changing: Set<string>; project: Project | undefined },
): Promise<Comparison> {
  const before = await readPasts(ports, [...pipelines.values(), ...retired], changing);
  return compare({ before, after, changing, formerly: formerNames(project ? [project] : []) });
}

export function comparePlans(
  ports: ReadPorts,
  deployed: Deployed,
  plans: PipelinePlan[],
  project?: Project,
): Promise<Comparison> {
  const planned = new Set(plans.map(({ pipeline }) => pipeline));
  const after = manifestsAfter(deployed, plans);
  return compareWith(ports, deployed, { after, changing: planned, project });
}

interface Request {
  folder: string;
  /** The pipeline that is retired in the same step. */
  retire: string | undefined;
  owner: Owner;
  compile: (folder: string, catalogue: Manifest[]) => Compiled;
  context: Omit<CommandContext, 'pathOf'>;
}

/** Compiles a folder. Throws if it takes over jobs of a deployed pipeline that would go on running them. */
export async function compileWithMoves(ports: LookPorts, deployed: Deployed, request: Request): Promise<Compiled> {
  const { folder, retire, owner, compile } = request;
  const catalogue = catalogueOf(deployed).filter(({ pipeline }) => pipeline !== retire);
  try {
    const compiled = compile(folder, catalogue);
    await refuseMoves(ports, deployed, request, compiled, catalogue);
    return await withOutsideClocks(ports.warehouse, compiled, catalogue);
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    // A renamed pipeline does not compile beside its former self, since both write the same tables.
    const chosen = findPipelines(folder);
    const present = new Set([...chosen, ...findSiblings(chosen)].map(({ name }) => name));
    const isOurs = (pipeline: string): boolean => isSameJson(deployed.pipelines.get(pipeline)?.entry.owner, owner);
    const remaining = catalogue.filter(({ pipeline }) => present.has(pipeline) || !isOurs(pipeline));
    if (remaining.length < catalogue.length) {
      const compiled = ifCompiles(() => compile(folder, remaining));
      if (compiled) await refuseMoves(ports, deployed, request, compiled, remaining);
    }
    throw error;
  }
}

function ifCompiles(compile: () => Compiled): Compiled | undefined {
  try {
    return compile();
  } catch (error) {
    if (error instanceof CompileError) return undefined;
    throw error;
  }
}

async function refuseMoves(
  ports: ReadPorts,
  deployed: Deployed,
  { folder, retire, context }: Request,
  compiled: Compiled,
  catalogue: Manifest[],
): Promise<void> {
  const { manifests, siblings, project } = compiled;
  const after = [...new Map([...catalogue, ...siblings, ...manifests].map((one) => [one.pipeline, one])).values()];
  const changing = new Set([...manifests.map(({ pipeline }) => pipeline), ...(retire === undefined ? [] : [retire])]);
  const [donor] = donorsOf(await compareWith(ports, deployed, { after, changing, project }));
  if (donor === undefined) return;
  const donorFolder = folderOf(donor, project);
  const [advice, words] =
    donorFolder === undefined
      ? [`To retire ${donor} and hand its runs on:`, ['--retire', donor, '--to', folder]]
      : ['Deploy them together:', [posix.dirname(donorFolder)]];
  const command = commandLine(['deploy', ...words], { ...context, pathOf: () => folder });
  throw new UnsafeEditError(
    `Jobs have moved from ${donor} to ${folder}, and ${donor} would go on running them. ${advice}\n  ${command}`,
  );
}
