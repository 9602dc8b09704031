import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { CLI, folderWith, noroshi, REPOSITORY } from '../../cli/noroshi.ts';
import { IMAGE } from '../../ports/containers.contract.ts';
import { dockerStandIn } from '../../stand-ins/docker.ts';
import { step } from './step-world.ts';

const DIRECT = { NOROSHI_CONTAINERS: 'direct' };

function projectOf(files: Record<string, string>, variables = {}) {
  const folder = folderWith(files);
  function start(...words: string[]) {
    const flags = ['p', '--for', '2027-01-02', '--format', 'json'];
    const child = spawn(process.execPath, [CLI, ...words, ...flags], {
      cwd: folder,
      env: { ...process.env, ...variables },
    });
    const printed = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (printed[name] += text));
    return { child, ended: once(child, 'close').then(([code]) => ({ code, ...printed })) };
  }
  return {
    folder,
    start,
    async job(command: string) {
      const { stdout, stderr } = await start(command).ended;
      return { ...JSON.parse(stdout).jobs[0], stderr };
    },
    /** A pipe that a step writes to once it is running, and that closes when it has ended. */
    pipe(name: string) {
      execFileSync('mkfifo', [join(folder, name)]);
      const stream = createReadStream(join(folder, name));
      return { opened: once(stream, 'data'), closed: new Promise<void>((resolve) => stream.once('close', resolve)) };
    },
  };
}

const container = (command: string[], more = {}) => ({
  'p/pipeline.yaml': JSON.stringify({ containers: { 'ml.train': { image: IMAGE, command, ...more } } }),
});

async function killWhenRunning(project: ReturnType<typeof projectOf>) {
  const pipe = project.pipe('running');
  const { child } = project.start('run');
  await pipe.opened;
  child.kill('SIGKILL');
  await once(child, 'exit');
  return pipe;
}

const HANGS_ONCE = `const fs = await import('node:fs');
  fs.appendFileSync('keys', ctx.idempotencyKey + '\\n');
  console.log('not on stdout');
  if (ctx.run.attempt === 1) { fs.writeFileSync('running', '.'); await new Promise(() => {}); }`;

it("settles a killed process's step at once, and leaves it to a person, who gets the same key", async () => {
  const project = projectOf({ 'p/d/s.job.ts': step(HANGS_ONCE) });
  await killWhenRunning(project);
  expect(await project.job('retry')).toMatchObject({
    state: 'failed',
    attempt: 1,
    error: expect.stringContaining('outcome is unknown'),
  });
  expect(await project.job('retry')).toMatchObject({ state: 'succeeded', attempt: 2, stderr: 'd.s: not on stdout\n' });
  const [first, ...rest] = readFileSync(join(project.folder, 'keys'), 'utf8').trim().split('\n');
  expect(rest).toEqual([first]);
});

it('runs it again unasked if it is idempotent', async () => {
  const project = projectOf({ 'p/d/s.job.ts': step(HANGS_ONCE, 'idempotent: true') });
  await killWhenRunning(project);
  expect(await project.job('retry')).toMatchObject({ state: 'succeeded', attempt: 2 });
});

it('gives a container the run, and hides a secret in what it prints', async () => {
  const command = ['sh', '-c', 'echo "$0 $DAY $NOROSHI_JOB $NOROSHI_PERIOD_END $KEY"; exit 4', '{date:YYYYMMDD}'];
  const files = container(command, { env: { DAY: '{date}' }, secrets: { KEY: 'partner-key' } });
  const line = '20270102 2027-01-02 ml.train 2027-01-03T00:00:00.000Z [secret]';
  expect(await projectOf(files, { ...DIRECT, PARTNER_KEY: 'swordfish' }).job('run')).toMatchObject({
    error: `pipeline.yaml: its command exited with 4\n${line}`,
    stderr: `ml.train: ${line}\n`,
  });
});

it('takes a direct command down with a killed process', async () => {
  const project = projectOf(container(['sh', '-c', 'exec > running; echo; sleep 600']), DIRECT);
  await (
    await killWhenRunning(project)
  ).closed;
  expect(await project.job('retry')).toMatchObject({
    state: 'failed',
    error: expect.stringContaining('outcome is unknown'),
  });
});

it("adopts a killed process's Docker container", async () => {
  const docker = dockerStandIn();
  const project = projectOf(container(['sh', '-c', 'echo > running; read word < go']), docker.variables);
  execFileSync('mkfifo', [join(project.folder, 'go')]);
  await killWhenRunning(project);
  writeFileSync(join(project.folder, 'go'), 'on\n');
  expect(await project.job('retry')).toMatchObject({ state: 'succeeded', attempt: 1 });
  expect(docker.containers()).toEqual([]);
});

it('stops a container that another process cancels', async () => {
  const project = projectOf(container(['sh', '-c', 'exec > running; echo; sleep 600']), DIRECT);
  const pipe = project.pipe('running');
  const running = project.start('run');
  await pipe.opened;
  await Promise.all([project.start('cancel').ended, pipe.closed]);
  expect(JSON.parse((await running.ended).stdout).jobs[0].state).toBe('cancelled');
});

it('refuses an image with a tag, and a secret that is no name, at their lines', async () => {
  const yaml = 'containers:\n  ml.train:\n    image: python:3\n    secrets: {KEY: "p@ss word"}\n';
  const { code, stderr } = await projectOf({ 'p/pipeline.yaml': yaml }).start('run').ended;
  expect(code).toBe(2);
  expect(stderr).toMatch(/pipeline.yaml:3: .*digest/);
  expect(stderr).toMatch(/pipeline.yaml:4: .*never its value/);
});

it('runs the example, with no Docker and no secrets', async () => {
  const state = folderWith();
  const flags = ['--for', '2027-01-02', '--state', state, '--format', 'json'];
  const { stdout } = await noroshi(REPOSITORY, 'run', 'pipelines/statements', ...flags);
  expect(JSON.parse(stdout).jobs.map((job) => job.state)).toEqual(['succeeded', 'succeeded', 'skipped']);
  const statement = readFileSync(join(state, 'buckets/work/statements/2027-01-02/101.csv'), 'utf8');
  expect(statement).toBe('item,cents\nqueries,430\nstorage,1250\n');
});
