import { compile } from '../../lib/compiler/driver/compile.ts';
import { fillTemplate } from '../../lib/sql/template.ts';
import { runOf } from '../../lib/time/runs.ts';

/** The folders of `{pipeline: {path: text}}`. A path that starts with `../` is outside its pipeline. */
export function foldersOf(pipelines) {
  return Object.entries(pipelines).map(([name, files]) => ({
    name,
    folder: name,
    configured: 'pipeline.yaml' in files,
    files: Object.keys(files).filter((path) => /^(?!\.\.).*\.(sql|ts)$/.test(path)),
    read: (path) => files[path],
    list(path) {
      const found = Object.keys(files).filter((file) => file === path || file.startsWith(`${path}/`));
      return found.length > 0 ? found : undefined;
    },
    bundle: (path) => ({ name: path, code: files[path] }),
  }));
}

export const compileAll = (pipelines, options = {}) => compile(foldersOf(pipelines), [], options);

/** One pipeline's jobs by id, each with its SQL as sent for `run`. */
export function jobsOf(files, options = {}, run = '2027-01-02') {
  const [{ jobs, calendar }] = compileAll({ p: files }, options).manifests;
  const sent = ({ preamble = [], query = [], sql = [] }) =>
    fillTemplate([...preamble, ...query, ...sql], runOf(calendar, run));
  return Object.fromEntries(jobs.map((job) => [job.id, { ...job, sent: sent(job.action) }]));
}

export const header = (yaml, sql = 'SELECT 1') => `/* noroshi\n${yaml}\n*/\n${sql}`;
