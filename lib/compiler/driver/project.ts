import type { Calendar } from '../../time/calendar.ts';
import { type Place, UserError } from '../../user-error.ts';
import { type Config, readConfig } from '../config.ts';
import { findSourceFiles, type PipelineFiles } from '../files.ts';
import { contain, containHidden } from '../jobs/containment.ts';
import { type Environment, type Names, namesOf, type ParsedPipeline } from '../jobs/home-projects.ts';
import { type JobCache, parseJobs } from '../jobs/parse-jobs.ts';
import { loosenChecks, refuseUnknownNewRows } from '../linking/checks.ts';
import { linkPipeline } from '../linking/edges.ts';
import { inherit } from '../linking/inheritance.ts';
import { markLiveClocks } from '../linking/live-clock.ts';
import { type JobNode, linkCatalogued, nodeOfJob, type PipelineNode, pipelineOfManifest } from '../linking/node.ts';
import { checkWriters, putInOrder } from '../linking/order.ts';
import { markPeriodTables } from '../linking/period-tables.ts';
import { markRefills } from '../linking/refills.ts';
import { checkAwaitedTables } from '../linking/stated-waits.ts';
import { linkStepReads } from '../linking/step-reads.ts';
import { withoutTurnedOff } from '../linking/turned-off.ts';
import { checkWaitTimes } from '../linking/wait-times.ts';
import { Writers } from '../linking/writers.ts';
import { type Manifest, MAX_INPUTS } from '../manifest.ts';
import { Findings } from '../problems.ts';
import { calendarOf, type RunSettings, runSettingsOf } from '../run-settings.ts';
import { structColumnsOf } from '../sources/struct-columns.ts';
import { resolveVars } from '../vars.ts';

export interface CompileOptions {
  /** Overrides the dataset that folders' names or `dataset:` in pipeline.yaml would give. */
  dataset?: string | undefined;
  environment?: Environment | undefined;
  /** The deployed pipelines. A pipeline that is also given as files is taken from the files. */
  catalogue?: readonly Manifest[] | undefined;
  /** Kept from one call to the next, it spares parsing the files that have not changed. */
  cache?: JobCache | undefined;
  /** No read gets a cutoff. A test's tables are as its runs find them, and a view may be given rows. */
  noCutoffs?: boolean | undefined;
}

/** A pipeline that was read from its files. */
export interface LoadedPipeline extends ParsedPipeline {
  pipeline: PipelineNode;
  settings: RunSettings;
  names: Names;
}

/** Pipelines whose jobs are parsed and ordered. Mistakes are collected in each pipeline's findings, not thrown. */
export interface Project {
  /** The chosen pipelines, then their siblings. */
  pipelines: LoadedPipeline[];
  /** The jobs of all pipelines, including deployed ones. */
  nodes: JobNode[];
  writers: Writers;
  noCutoffs?: boolean | undefined;
}

const PLAIN_CALENDAR: Calendar = { timezone: 'UTC', period: { unit: 'day' }, lag: 0 };

function load(files: PipelineFiles, selected: boolean, options: CompileOptions): Omit<LoadedPipeline, 'names'> {
  const { dataset, environment, cache } = options;
  const findings = new Findings();
  const read = findings.attempt(() => readConfig(files));
  const config: Config = read ?? readConfig({ ...files, configured: false });
  const calendar = calendarOf(config, findings);
  const overrides = environment?.vars ?? {};
  const placeOfVar = (name: string): Place =>
    Object.hasOwn(overrides, name) ? { file: 'noroshi.yaml' } : config.placeOf('vars', name);
  const sourceFiles = findSourceFiles(files, config.sources, findings);
  const context = {
    files,
    config,
    calendar: calendar ?? PLAIN_CALENDAR,
    vars: resolveVars({ ...config.settings.vars, ...overrides }, placeOfVar, findings),
    dataset: (selected ? dataset : undefined) ?? config.settings.dataset,
    environment,
    sourceFiles,
    structs: structColumnsOf({ files, sourceFiles, config }),
    findings,
  };
  // If pipeline.yaml can't be read, every var would look unknown and every excluded file like a job. Drop those errors.
  const jobs = parseJobs(read ? context : { ...context, findings: new Findings() }, cache);
  const pipeline = {
    name: files.name,
    calendar: context.calendar,
    selected,
    findings,
    broken: !read || !calendar,
    nodes: new Map(),
  };
  return { context, jobs, pipeline, settings: runSettingsOf(config, findings) };
}

function checkLimitsAndContainment(node: JobNode, environment: Environment | undefined): void {
  const { findings } = node.pipeline;
  const inputs = node.upstream.size + node.waits.size + node.flags.length;
  if (inputs > MAX_INPUTS) {
    findings.refuse(
      `This job waits for ${inputs} others, and the limit is ${MAX_INPUTS}. Gather them in steps.`,
      node.place(),
    );
  }
  if (environment) containHidden(node.parsed!, node.hidden, environment, findings);
}

function link(loaded: LoadedPipeline[], catalogue: readonly Manifest[]): Project {
  const pipelines = new Map(loaded.map(({ pipeline }) => [pipeline.name, pipeline]));
  const deployed = catalogue.filter(({ pipeline }) => !pipelines.has(pipeline));
  for (const manifest of deployed) pipelines.set(manifest.pipeline, pipelineOfManifest(manifest, new Findings()));
  for (const manifest of deployed) linkCatalogued(manifest, pipelines);
  // Sorted by name, so that a revision does not depend on which pipeline was chosen.
  const all = [...pipelines.keys()].sort().flatMap((name) => [...pipelines.get(name)!.nodes.values()]);
  inherit(all);
  const nodes = withoutTurnedOff(all, loaded);
  const writers = new Writers(nodes);
  for (const { pipeline, context } of loaded) linkPipeline(pipeline, context, pipelines, writers);
  const namesIn = new Map(loaded.map(({ pipeline, names }) => [pipeline, names]));
  for (const node of nodes)
    if (node.parsed?.queryUses.length) linkStepReads(node, namesIn.get(node.pipeline)!, writers);
  loosenChecks(nodes, writers);
  const ordered = putInOrder(nodes);
  if (ordered) {
    checkWriters(writers);
    markRefills(ordered, writers);
    markPeriodTables(ordered, writers);
    markLiveClocks(ordered, loaded, writers);
  }
  checkWaitTimes(nodes);
  for (const { pipeline, names } of loaded) {
    checkAwaitedTables(pipeline, names.identify, writers);
    refuseUnknownNewRows(pipeline, names.identify);
  }
  return { pipelines: loaded, nodes, writers };
}

function refuseSameNames(chosen: readonly PipelineFiles[]): void {
  const byName = new Map<string, PipelineFiles>();
  for (const files of chosen) {
    const other = byName.get(files.name);
    if (other) {
      const problem = `Two pipelines are called ${files.name}: this one and ${other.folder}. Rename a folder.`;
      throw new UserError(problem, { file: files.folder });
    }
    byName.set(files.name, files);
  }
}

/** Reads `chosen`, which may wait on each other and on `beside`. */
export function loadProject(
  chosen: readonly PipelineFiles[],
  beside: readonly PipelineFiles[] = [],
  options: CompileOptions = {},
): Project {
  const { environment, catalogue = [], dataset } = options;
  if (dataset !== undefined && !/^\w+$/.test(dataset))
    throw new UserError(`A dataset can't be called \`${dataset}\`. Use letters, digits and \`_\`.`);
  refuseSameNames(chosen);
  const siblings = beside.filter(({ name }) => chosen.every((files) => files.name !== name));
  const all = [...chosen, ...new Map(siblings.map((files) => [files.name, files])).values()];
  const parsed = all.map((files, index) => load(files, index < chosen.length, options));
  const loaded = namesOf(parsed, environment).map((names, index) => ({ ...parsed[index]!, names }));
  for (const { pipeline, jobs, context, names } of loaded) {
    for (const job of jobs) {
      nodeOfJob(job, pipeline, names.identify);
      if (environment) contain(job, context.config.settings.project, environment, pipeline.findings);
    }
  }
  const project = link(loaded, catalogue);
  for (const node of project.nodes) if (node.pipeline.selected) checkLimitsAndContainment(node, environment);
  return { ...project, noCutoffs: options.noCutoffs };
}
