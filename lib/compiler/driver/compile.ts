import type { UserError } from '../../user-error.ts';
import type { PipelineFiles } from '../files.ts';
import { noteExternalReads } from '../linking/external-reads.ts';
import type { JobNode, PipelineNode } from '../linking/node.ts';
import type { Manifest } from '../manifest.ts';
import { CompileError, type Note } from '../problems.ts';
import { describeWindows, type WindowInWords } from '../windows/describe.ts';
import { Windows } from '../windows/windows.ts';
import { assemble, bundleCode, type Parts } from './assemble.ts';
import { type CompileOptions, type LoadedPipeline, loadProject, type Project } from './project.ts';

export type { CompileOptions };

interface CompiledPipeline {
  folder: string;
  jobCount: number;
  /** Built on first use, since `check` does not need it. */
  readonly manifest: Manifest;
}

export interface JobWindow extends WindowInWords {
  reader: { pipeline: string; job: string };
}

export interface Compiled {
  pipelines: CompiledPipeline[];
  readonly manifests: Manifest[];
  /** The manifests of the sibling pipelines that have no mistakes. */
  readonly siblings: Manifest[];
  notes: Note[];
  /** What the jobs read of earlier periods, for `check` to show. */
  readonly windows?: JobWindow[];
  /** What `checkProject` takes, to check the SQL and learn the tables' columns. */
  project: Project;
}

/** A sibling's mistakes are reported only if a chosen pipeline waits for a job that they affect. */
function problemsOf(chosen: PipelineNode[]): UserError[] {
  const pipelines = new Set(chosen);
  for (const pipeline of chosen) {
    for (const { waits } of pipeline.nodes.values()) {
      for (const job of waits.keys())
        if (job.pipeline.broken || job.parsed?.kind === 'broken') pipelines.add(job.pipeline);
    }
  }
  return [...pipelines].flatMap(({ findings }) => findings.problems);
}

function compiledPipeline(parts: Parts): CompiledPipeline {
  let manifest: Manifest | undefined;
  return {
    folder: parts.context.files.folder,
    jobCount: parts.pipeline.nodes.size,
    get manifest() {
      return (manifest ??= assemble(parts));
    },
  };
}

/**
 * Throws a `CompileError` that lists every mistake which keeps the jobs from being put in order. A mistake within one
 * job's SQL is not among them: that job fails when it runs, and `checkProject` finds it beforehand.
 */
export function compileProject(project: Project): Compiled {
  const { writers } = project;
  const windows = new Windows(project);
  const inferred = {
    windowsOf: (node: JobNode) => windows.of(node),
    fillsOf: (node: JobNode) => windows.fillsOf(node),
    awaitsPrevious: (node: JobNode) => windows.awaitsPrevious(node),
    laterPeriodsOf: (node: JobNode) => windows.laterPeriodsOf(node),
  };
  const partsOf = (one: LoadedPipeline): Parts => ({
    ...one,
    ...inferred,
    writers,
    bundles: bundleCode(one.context, one.jobs),
  });
  const chosen = project.pipelines.filter(({ pipeline }) => pipeline.selected).map(partsOf);
  const pipelines = chosen.map(({ pipeline }) => pipeline);
  const problems = problemsOf(pipelines);
  if (problems.length > 0) throw new CompileError(problems);
  noteExternalReads(pipelines, writers);
  for (const { nodes, findings } of pipelines)
    for (const node of nodes.values()) findings.notes.push(...windows.notesOn(node));

  const isSound = ({ pipeline }: { pipeline: PipelineNode }): boolean => pipeline.findings.problems.length === 0;
  const compiled = chosen.map(compiledPipeline);
  let siblings: Manifest[] | undefined;
  return {
    pipelines: compiled,
    get manifests() {
      return compiled.map(({ manifest }) => manifest);
    },
    get siblings() {
      const sound = project.pipelines.filter((one) => !one.pipeline.selected && isSound(one));
      // Bundling may find more mistakes.
      return (siblings ??= sound.map(partsOf).filter(isSound).map(assemble));
    },
    get windows() {
      return pipelines.flatMap(({ name, nodes, calendar }) =>
        [...nodes.values()].flatMap((node) =>
          describeWindows(windows.of(node), calendar, unreadTablesOf(node)).map((one) => ({
            reader: { pipeline: name, job: node.id },
            ...one,
          })),
        ),
      );
    },
    notes: pipelines.flatMap(({ name, findings }) => findings.notes.map((note) => ({ ...note, pipeline: name }))),
    project,
  };
}

const unreadTablesOf = ({ writes, uses }: JobNode): string[] =>
  [...writes.keys()].filter((table) => !uses.some(({ name, effect }) => name === table && effect === 'read'));

/** Compiles `chosen`, which may wait on each other and on `beside`. */
export function compile(
  chosen: readonly PipelineFiles[],
  beside: readonly PipelineFiles[] = [],
  options: CompileOptions = {},
): Compiled {
  return compileProject(loadProject(chosen, beside, options));
}
