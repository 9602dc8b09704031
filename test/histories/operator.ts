// A person who does only what noroshi's messages say. A message that says nothing, or does not help, is a violation.
import { runKey } from '../../lib/engine/rules/keys.ts';
import { checkTables } from './checkers.ts';
import { OUTAGE } from './laptop/laptop.ts';
import type { Outcome } from './laptop/program.ts';
import { spanOf } from './oracle.ts';
import { idOf, jobOf, timeText, withJob, withPipeline, type Job } from './project.ts';
import { Violation } from './violation.ts';
import type { World } from './world.ts';

interface Cause {
  pipeline: string;
  run: string;
  job: string;
  message: string;
  command: string | null;
}

const MAX_REMEDIES = 80;
const MAX_REPEATS = 3;
/** Failures that say they come from another job's trouble. */
const AFTER_OTHERS = /until that run is recovered|Unrecognized name/;

/** The words of a command line as a shell would part them, less `noroshi` and the state folder. */
export function wordsOf(line: string): string[] {
  const words = Array.from(line.matchAll(/(?:'[^']*'|\\.|[^\s'])+/g), ([word]) =>
    word.replace(/'([^']*)'|\\(.)/g, (_, quoted, escaped) => quoted ?? escaped),
  );
  return words.filter((word, at) => at > 0 && word !== '--state' && words[at - 1] !== '--state');
}

function takeBack(world: World) {
  world.trace?.('# the edit is taken back');
  world.edit(world.unedited);
}

/** Deletes what an appending script wrote for a run. What a streak has done can't be undone. */
async function undo(world: World, job: Job, id: string) {
  const { project, ledger } = world;
  const write = ledger.table(job.table).writes.get(id);
  if (job.way === 'streak' && write) write.isUnknown = true;
  if (job.way !== 'append' || !write) return;
  const [from, to] = spanOf(write).map((t) => timeText(project, t));
  await world.run(['query', `DELETE ${job.table} WHERE t >= '${from}' AND t < '${to}'`]);
  write.seen = undefined;
}

/** noroshi says to undo what a job did before repeating it. `--force` also repeats the jobs below it in its run. */
async function undoBefore(world: World, words: string[]) {
  const { project, ledger } = world;
  const [name, path, id] = words;
  if (!words.includes('--for') || !['rerun', 'retry'].includes(name)) return;
  const [run, isForced] = [words[words.indexOf('--for') + 1], words.includes('--force')];
  const isBelow = (job?: Job) => job !== undefined && (idOf(job) === id || isBelow(jobOf(project, job.input)));
  for (const job of project.jobs.filter(({ pipeline }) => world.path(pipeline) === path)) {
    const isStale = ledger.recordOf(job, run)?.state === 'stale';
    if (isForced ? isBelow(job) || (isStale && name === 'retry') : isStale && idOf(job) === id)
      await undo(world, job, run);
  }
}

/** Acts on an error that kept a command from starting. Gives the command to try next, if any. */
async function answer(world: World, words: string[], message: string): Promise<string[] | undefined> {
  const { project, random } = world;
  const [, pipeline] = /in (\w+) moves runs that have been done/.exec(message) ?? [];
  if (pipeline) {
    const [, earlier] = /^ +earlier: (.*)/m.exec(message) ?? [];
    const choice = random.next();
    if (earlier && choice < 0.45) world.edit(withPipeline(project, pipeline, { earlier }));
    else if (choice < 0.9) for (const [line] of message.matchAll(/(?<=^ +)noroshi .*/gm)) await follow(world, line);
    else takeBack(world);
    return undefined;
  }
  if (/A full refresh .* would lose rows|can't be built aside/.test(message)) return undefined;
  if (message.includes('No job writes')) {
    const stale = project.jobs.some(({ staleInput }) => staleInput);
    const canMend = stale && project.jobs.length === world.unedited.jobs.length;
    if (canMend) world.edit({ ...project, jobs: project.jobs.map((job) => ({ ...job, staleInput: undefined })) });
    else takeBack(world);
    return words;
  }
  if (message.includes('This looks like a header')) {
    world.edit({ ...project, jobs: project.jobs.map((job) => ({ ...job, isMisspelt: false })) });
    return words;
  }
  const [, unsafe] = /^(\S+) has succeeded and is not safe to repeat. Add --force/.exec(message) ?? [];
  if (project.jobs.some((job) => idOf(job) === unsafe && job.way === 'streak')) return undefined;
  if (unsafe) return [...words, '--force'];
  const [, stop] = /(?:Repeat that command to finish it, or|or stop them:)\s+`?(noroshi [^`\n]*)/.exec(message) ?? [];
  if (stop) {
    const [name, ...rest] = wordsOf(stop);
    await ask(world, rest[0] === '--backfill' ? [name, words[1], ...rest] : [name, ...rest]);
    return words;
  }
  throw new Violation('advice', `\`${words[0]}\` is refused with no way on: ${message}`);
}

/** Runs a command, and again after doing what any refusal of it says. */
export async function ask(world: World, first: string[]): Promise<Outcome> {
  for (let [words, tries] = [first, 0]; ; tries++) {
    await undoBefore(world, words);
    const outcome = await world.run(words);
    if (outcome.code !== 2) return outcome;
    if (tries === MAX_REPEATS) throw new Violation('advice', `it is still refused: ${outcome.stderr}`);
    const next = await answer(world, words, outcome.stderr);
    if (!next) return outcome;
    words = next;
  }
}

/** Runs the commands of a message, which `&&` or `;` may join. */
async function follow(world: World, line: string) {
  let code = 0;
  for (const command of line.split(/(?: &&|;) (?=noroshi )/)) {
    const words = wordsOf(command);
    const outcome = await ask(world, words);
    if (words[0] === 'query' && outcome.code !== 0)
      throw new Violation('advice', `${command} fails: ${outcome.stderr}`);
    code = outcome.code;
  }
  return code;
}

async function mend(world: World, { message, command, run, job: id }: Cause) {
  const { project, random, laptop } = world;
  const job = project.jobs.find((one) => idOf(one) === id);
  const retry = ['retry', world.path(job?.pipeline), '--for', run];
  world.trace?.(`# why: ${message}`);
  if (message.includes(OUTAGE)) laptop.outages.delete(`${run} ${id}`);
  if (job && command!.startsWith('noroshi drop ')) return (await ask(world, world.writeFile(job, run))).code;
  // What it did can't be undone, so it is kept, unless this person has emptied its table since.
  const isUndone = job && world.ledger.table(job.table).owed.some((write) => write.run.id === run);
  if (job?.way === 'streak' && !isUndone && command!.startsWith('noroshi rerun ') && message.includes('is stale'))
    return (await ask(world, ['mark', world.path(job.pipeline), id, '--for', run])).code;
  // Its SQL names a table that was renamed before it had ever been written.
  if (job?.staleInput && message.includes(`Not found: Table ${job.staleInput}`) && jobOf(project, job.input))
    world.edit(withJob(project, job.key, { staleInput: undefined }));
  // The one step that no message spells out: after renaming a column, run the job that gives it.
  const input = jobOf(project, job?.input);
  if (input && message.includes('Unrecognized name') && isOpen(world, input.pipeline, run))
    await ask(world, ['rerun', world.path(input.pipeline), idOf(input), '--for', run]);
  if (job && !job.order && message.includes('give the merge an order_by column'))
    world.edit(withJob(project, job.key, { order: random.pick(['t', 'period'] as const) }));
  if (job && message.includes('Bound the read from above'))
    world.edit(withJob(project, job.key, { isSnapshot: false }));

  const [, renamed] = /add `renamed: (.*?)` to the job/.exec(message) ?? [];
  if (job && renamed) {
    const header = { ...job.header, renamed: '{v: w}' };
    if (/no longer gives (\w+, )?v\b/.test(message) && job.column === 'w')
      world.edit(withJob(project, job.key, { header }));
    // Each run that failed says this, and once is enough.
    else await world.run(wordsOf(/its history: (noroshi query '.*?')\./.exec(message)![1]));
  }
  const was = world.unedited.jobs.find(({ key }) => key === job?.key);
  if (message.includes('If the edit is a mistake, undo it') && was && was.way !== job!.way && random.chance(0.4)) {
    takeBack(world);
    return (await ask(world, retry)).code;
  }
  return follow(world, command!);
}

export const isOpen = ({ laptop }: World, pipeline: string, run: string) =>
  laptop.records.value(runKey({ pipeline, run })) !== undefined;

/** Less the time in the name of a table that is set aside. */
const keyOf = ({ pipeline, run, message }: Cause) => `${pipeline} ${run} ${message.replace(/\d{17}/g, '')}`;

/** Asks `why`, and does what it says first, until nothing is waiting. */
export async function settle(world: World) {
  const [seen, times] = [new Set<string>(), new Map<string, number>()];
  for (let remedies = 0; ; remedies++) {
    const { code, stdout } = await world.run(['why', world.path(), '--format', 'json']);
    const causes: Cause[] = code === 0 ? JSON.parse(stdout).causes : [];
    if (causes.length === 0) break;
    const mendable = causes.filter(({ command }) => command);
    // If a command has not helped, another that is listed may have to come first.
    const delayOf = (one: Cause) => 2 * (times.get(keyOf(one)) ?? 0) + Number(AFTER_OTHERS.test(one.message));
    const [cause] = mendable.sort((a, b) => delayOf(a) - delayOf(b));
    if (!cause) throw new Violation('progress', `nothing is said to mend it: ${causes[0].message}`);
    const key = keyOf(cause);
    // A cause may come back as others are mended.
    if (!seen.has(key)) times.clear();
    seen.add(key);
    times.set(key, (times.get(key) ?? 0) + 1);
    if (times.get(key)! > MAX_REPEATS || remedies > MAX_REMEDIES)
      throw new Violation('advice', `${cause.command} does not help: ${cause.message}`);
    if ((await mend(world, cause)) === 0) await checkTables(world, false);
  }
  await checkTables(world, true);
  world.isSettled = true;
}
