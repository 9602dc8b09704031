import { UserError } from '../user-error.ts';
import type { Graph } from './graph.ts';

/** The graph that holds the job named `dataset.name` or `pipeline/dataset.name`, and the job's id. */
export function findJob(graphs: Graph[], name: string): { graph: Graph; job: string } {
  const slash = name.indexOf('/');
  const [pipeline, job] = [slash < 0 ? undefined : name.slice(0, slash), name.slice(slash + 1)];
  const found = graphs.filter(
    (graph) => graph.job(job) && (pipeline ?? graph.manifest.pipeline) === graph.manifest.pipeline,
  );
  const [graph, other] = found;
  if (!graph) throw new UserError(`There is no job ${name}. \`noroshi graph\` lists the jobs.`);
  if (other)
    throw new UserError(
      `${name} is in more than one pipeline. Write ${found.map(({ manifest }) => `${manifest.pipeline}/${job}`).join(' or ')}.`,
    );
  return { graph, job };
}

/** Job ids by pipeline, for a list such as `a.x,+b.y,c.z+`. A `+` in front adds ancestors, and behind, descendants. */
export function selectJobs(graphs: Graph[], selection: string): Map<string, string[]> {
  const selected = new Map<string, string[]>();
  for (const term of selection.split(',').map((text) => text.trim())) {
    const { graph, job } = findJob(graphs, term.replace(/^\+|\+$/g, ''));
    const { pipeline } = graph.manifest;
    const before = term.startsWith('+') ? graph.withAncestors([job]) : [];
    const after = term.endsWith('+') ? graph.withDescendants([job]) : [];
    selected.set(pipeline, [...new Set([...(selected.get(pipeline) ?? []), ...before, job, ...after])]);
  }
  return selected;
}
