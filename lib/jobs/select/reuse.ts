// A view or a whole table is not built again while its SQL, its inputs and the table itself are as an earlier attempt left
// them. Each attempt takes its fingerprints before its query, so an input that changes meanwhile only costs another build.
import type { Job, PostCheck } from '../../compiler/manifest.ts';
import { digest } from '../../digest.ts';
import { loadRevision } from '../../engine/catalogue.ts';
import type { Attempt, JobKind, Task } from '../../engine/job-kind.ts';
import { refuse, type Outcome, type Verdict } from '../../engine/rules/attempts.ts';
import type { Built, JobRecord, PastAttempt, Progress } from '../../engine/rules/job-record.ts';
import { jobKey } from '../../engine/rules/keys.ts';
import { rankRange } from '../../engine/rules/ranks.ts';
import { list, read, readMany } from '../../engine/store.ts';
import { quoteTable } from '../../sql/quote.ts';
import { fillTemplate } from '../../sql/template.ts';
import { lacksGrants } from '../writing/grants.ts';
import { checkTables } from '../writing/post-checks.ts';
import { marksOf } from '../writing/ways.ts';
import { Fingerprints, type Recorded } from './fingerprints.ts';
import type { Select } from './statements.ts';

/** What an attempt found before its query. */
type Basis = Pick<Built, 'inputs' | 'checks'>;

interface Building extends Progress {
  basis?: Basis;
}

/** `first` is the step at which a build would start. In `recheck` the table is kept, and only its checks are run. */
interface Reusing extends Progress {
  step: 'reuse' | 'recheck';
  built: Built;
  first: Building;
}

type Done = Extract<Verdict, { kind: 'done' }>;

const isReusing = (progress: Progress): progress is Reusing => progress.step === 'reuse' || progress.step === 'recheck';

function isCandidate({ ports, action: { write, preamble, query } }: Pick<Task<Select>, 'ports' | 'action'>): boolean {
  const isWhole = write.mode === 'table' || (write.mode === 'view' && !write.materialized);
  return isWhole && !ports.settings.scratch && [...preamble, ...query].every((piece) => typeof piece === 'string');
}

/** All of the job's checks, as checks of the table that stands. Its rows are those that would have been staged. */
function checksOf({ job, action: { target } }: Task<Select>): PostCheck[] {
  const staged = [target.checks ?? []]
    .flat()
    .map((group): PostCheck => ({ ...group, table: target.table, rows: 'all' }));
  return [...staged, ...(job.postChecks ?? [])];
}

/** Undefined if a check may fail although nothing has changed, as one that names a time may. */
async function fingerprintOfChecks(task: Task<Select>, prints: Fingerprints): Promise<string | undefined> {
  const groups = checksOf(task);
  const { table: own, checks: ofStaged } = task.action.target;
  // Another job's check is of this run's period. One of staged rows that names the table compares them with the old ones.
  if (groups.some(({ owner }) => owner) || (ofStaged && task.job.reads.includes(own))) return undefined;
  const ofQueries = groups.flatMap(({ table = own, sql, where }) =>
    [...sql, ...(where ? [where] : [])].map(async ({ sql: template }) => {
      if (template.some((piece) => typeof piece !== 'string')) return undefined;
      const query = fillTemplate(template, task.time);
      return prints.of(`WITH this AS (SELECT * FROM ${quoteTable(table)}) SELECT * FROM (${query}\n)`, own);
    }),
  );
  const found = await Promise.all(ofQueries);
  return found.includes(undefined) ? undefined : digest(JSON.stringify(groups), ...(found as string[]));
}

async function readBasis(task: Task<Select>, prints: Fingerprints): Promise<Basis | undefined> {
  const { preamble, query, target, write } = task.action;
  const [ofQuery, checks] = await Promise.all([
    prints.of(fillTemplate([...preamble, ...query], task.time)),
    fingerprintOfChecks(task, prints),
  ]);
  const settings = JSON.stringify([write, { ...target, checks: undefined }]);
  return ofQuery === undefined ? undefined : { inputs: digest(ofQuery, settings), checks };
}

/**
 * What the table was last built from, going by the newest run that is done and by this run's own attempts. A wrong
 * guess is harmless, since the table's version is compared before any reuse.
 */
async function readBuilt({ ports, ref }: Task): Promise<Built | undefined> {
  const [own, [newest]] = await Promise.all([
    read<JobRecord>(ports, jobKey(ref)),
    list<JobRecord>(ports, { ranks: rankRange(ref, 'done', {}), descending: true, limit: 1 }),
  ]);
  const builds = [own, newest].flatMap((entry) => entry?.value.history.filter(({ trace }) => trace?.built) ?? []);
  return builds.sort((a, b) => a.endedAt - b.endedAt).at(-1)?.trace?.built;
}

/** The job's inputs that are whole tables of its own run, and may themselves be reused. */
async function wholeInputs({ ports, manifest, job }: Task): Promise<Job[]> {
  const graph = await loadRevision(ports, manifest.pipeline, manifest.revision);
  const isWhole = ({ action }: Job): boolean =>
    action.kind === 'select' && action.write.mode === 'table' && isCandidate({ ports, action });
  return job.upstream.map((id) => graph.job(id)!).filter((one) => isWhole(one) && job.reads.includes(one.writes[0]!));
}

async function readSuccesses({ ports, ref }: Task, jobs: Job[]): Promise<(PastAttempt | undefined)[]> {
  const entries = await readMany<JobRecord>(
    ports,
    jobs.map(({ id }) => jobKey({ ...ref, job: id })),
  );
  return entries
    .map((entry) => entry?.value.history.at(-1))
    .map((past) => (past?.outcome === 'succeeded' ? past : undefined));
}

const wasBuilt = (past: PastAttempt | undefined): boolean => past !== undefined && !past.reused;

/**
 * Takes the versions of upstream whole tables from their jobs' records, which saves most calls. One that was built anew
 * rules out a reuse. If an input has changed again since, the fingerprint matches no later one, which only costs a
 * build.
 */
async function begin(kind: JobKind<Select>, task: Task<Select>): Promise<Building | Reusing> {
  const inputs = await wholeInputs(task);
  const successes = readSuccesses(task, inputs);
  const places = new Map(inputs.map(({ writes }, at) => [writes[0], at]));
  const recorded: Recorded = async (table) => {
    const past = places.has(table) ? (await successes)[places.get(table)!] : undefined;
    return past?.trace?.built ?? (wasBuilt(past) ? {} : undefined);
  };
  const [first, basis, built] = await Promise.all([
    kind.begin(task),
    readBasis(task, new Fingerprints(task, recorded)),
    successes.then((all) => (all.some(wasBuilt) ? undefined : readBuilt(task))),
  ]);
  if (!basis) return first;
  const building = { ...first, basis };
  return built?.inputs === basis.inputs ? { step: 'reuse', built, first: building } : building;
}

const reused = (built: Built): Done => ({ kind: 'done', reused: true, rows: built.rows, trace: { built } });

/** `begin` looked before the attempt had the table to itself, so everything is checked again here. */
async function reuse(attempt: Attempt<Select>, progress: Reusing): Promise<Outcome<Building | Reusing>> {
  const { built, first } = progress;
  if (attempt.ending) return refuse('stopped before its query');
  if (!attempt.mayReuse) return { kind: 'next', progress: first };
  const [basis, table] = await Promise.all([
    readBasis(attempt, new Fingerprints(attempt)),
    attempt.ports.warehouse.describe(attempt.action.target.table),
  ]);
  const stands = basis?.inputs === built.inputs && table?.version === built.version;
  if (!stands || (await lacksGrants(attempt, table))) return { kind: 'next', progress: { ...first, basis } };
  if (basis.checks !== undefined && basis.checks === built.checks) return reused(built);
  const rechecked = { ...built, checks: basis.checks };
  return { kind: 'next', progress: { step: 'recheck', built: rechecked, first: { ...first, basis } } };
}

/** Checks that gave a warning are run every time, so that each run has its own. */
const afterChecks = (built: Built, warnings: Done['warnings']): Built =>
  warnings?.length ? { ...built, checks: undefined } : built;

/** If a check fails, the job is built after all, and fails as any other would. */
async function recheck(attempt: Attempt<Select>, { built, first }: Reusing): Promise<Outcome<Building>> {
  const outcome = await checkTables(attempt, 'recheck', checksOf(attempt));
  if (outcome.kind === 'pending') return outcome;
  if (outcome.kind === 'failed') return { kind: 'next', progress: first };
  const { bytes, warnings, warehouseJob } = outcome;
  return { ...reused(afterChecks(built, warnings)), bytes, warnings, warehouseJob };
}

/** The table's version after the write. Undefined if something else has changed the table since. */
async function versionAfter({ ports, action }: Attempt<Select>, done: Done): Promise<string | undefined> {
  if (done.version !== undefined) return done.version;
  const table = await ports.warehouse.describe(action.target.table).catch(() => undefined);
  return !table?.modified && marksOf(table).way === action.write.mode ? table?.version : undefined;
}

async function build(kind: JobKind<Select>, attempt: Attempt<Select>, progress: Building): Promise<Outcome<Building>> {
  const { basis } = progress;
  const outcome = await kind.advance(attempt, progress);
  if (basis && outcome.kind === 'next') return { kind: 'next', progress: { ...outcome.progress, basis } };
  if (!basis || outcome.kind !== 'done') return outcome;
  const { rows, bytes, warnings = progress.warnings } = outcome;
  const version = await versionAfter(attempt, outcome);
  if (version === undefined) return outcome;
  // An attempt that is being stopped skips the checks that only warn, so a reuse must run them.
  const checks = attempt.ending ? undefined : basis.checks;
  const built = afterChecks({ ...basis, checks, version, rows, bytes }, warnings);
  return { ...outcome, trace: { ...outcome.trace, built } };
}

/** The same kind, but it leaves alone a table that would come out as it is. */
export function withReuse(kind: JobKind<Select>): JobKind<Select> {
  return {
    ...kind,
    begin: (task) => (isCandidate(task) ? begin(kind, task) : kind.begin(task)),
    advance(attempt, progress) {
      if (!isReusing(progress)) return build(kind, attempt, progress);
      return progress.step === 'reuse' ? reuse(attempt, progress) : recheck(attempt, progress);
    },
    async tidy(attempt, progress, outcome) {
      if (!isReusing(progress)) await kind.tidy?.(attempt, progress, outcome);
    },
  };
}
