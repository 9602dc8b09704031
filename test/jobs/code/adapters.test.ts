import { describe, expect, it, onTestFinished } from 'vitest';
import { cloudRunJobName, definitionOf } from '../../../lib/google/container-names.ts';
import { deploymentOf } from '../../../lib/google/deployment.ts';
import { openGooglePorts } from '../../../lib/google/ports.ts';
import { openLocalContainers } from '../../../lib/local/containers.ts';
import { openLocalSecrets } from '../../../lib/local/secrets.ts';
import type { Launch } from '../../../lib/ports/containers.ts';
import { folderWith } from '../../cli/noroshi.ts';
import { containersContract, launchOf, SECRETS } from '../../ports/containers.contract.ts';
import { secretsContract } from '../../ports/secrets.contract.ts';
import { createCloudRun } from '../../stand-ins/cloud-run.ts';
import { dockerStandIn } from '../../stand-ins/docker.ts';
import { ApiError } from '../../stand-ins/json-api.ts';
import type { Call } from '../../stand-ins/loopback.ts';
import { createSecretManager } from '../../stand-ins/secret-manager.ts';

const localSecrets = (secrets: Record<string, string>) =>
  openLocalSecrets(
    Object.fromEntries(Object.entries(secrets).map(([name, value]) => [name.toUpperCase().replace('-', '_'), value])),
  );

function laptop(variables: NodeJS.ProcessEnv) {
  const lines: string[] = [];
  return { lines, ...openLocalContainers(localSecrets(SECRETS), ({ message }) => lines.push(message), variables) };
}

/** `open` gives the ports of another instance. */
async function google(secrets: Record<string, string>, launch?: Launch) {
  const calls: Call[] = [];
  const secretManager = createSecretManager({ project: 'acme' });
  for (const [name, value] of Object.entries(secrets)) secretManager.addVersion(name, value);
  const jobs = (launch ? [launch] : []).map((own) => ({
    name: `projects/acme/locations/us-central1/jobs/${cloudRunJobName('noroshi-dev', own)}`,
    labels: { noroshi_definition: definitionOf(own) },
    image: own.image,
    command: own.command.slice(0, 1),
    secrets: Object.entries(own.secrets).map(([name, secret]) => ({ name, secret, version: 'latest' })),
  }));
  const cloudRun = createCloudRun({ jobs, secretOf: secretManager.valueOf, calls, pageSize: 2 });
  onTestFinished(() => cloudRun.close().then(secretManager.close));
  const endpoints = { run: await cloudRun.listen(), secretmanager: await secretManager.listen() };
  const open = () => openGooglePorts(deploymentOf({ environment: 'dev', project: 'acme', location: 'US', endpoints }));
  return { ...open(), open, cloudRun, secretManager, calls };
}

describe('secrets in the environment', () => secretsContract(localSecrets));

describe('Secret Manager', () => {
  secretsContract(async (secrets) => (await google(secrets)).secrets);

  it('reads the newest version unless one is named, and gets over a transient error', async () => {
    const { secrets, secretManager } = await google({ key: 'old' });
    secretManager.addVersion('key', 'new');
    secretManager.disturb({ method: 'versions.access' });
    expect([await secrets.read('key'), await secrets.read('key:1')]).toEqual(['new', 'old']);
  });
});

describe('commands run directly', () => {
  const direct = () => laptop({ PATH: process.env.PATH, NOROSHI_CONTAINERS: 'direct' });
  containersContract(direct);

  it('hides a secret that is printed in pieces, and ends what the command left running', async () => {
    const containers = direct();
    const script = 'sleep 600 & printf "correct h"; /bin/echo "orse battery!"';
    const launch = launchOf(['sh', '-c', script], { secrets: { KEY: 'partner-key' } });
    await containers.start(launch);
    expect(await containers.wait(launch, 30_000)).toEqual({ state: 'succeeded' });
    expect(containers.lines).toEqual(['ml.train: [secret]!']);
  });
});

describe('Docker', () => {
  containersContract(() => laptop(dockerStandIn().variables));

  it("adopts another process's container, keeps secrets out of arguments, and removes it when told", async () => {
    const docker = dockerStandIn();
    const launch = launchOf(['sh', '-c', 'echo "$KEY"; exit 3'], { secrets: { KEY: 'partner-key' } });
    await laptop(docker.variables).start(launch);
    const next = laptop(docker.variables);
    expect(await next.wait(launch, 30_000)).toEqual({
      state: 'failed',
      message: 'its command exited with 3\n[secret]',
    });
    expect(docker.calls()).not.toContain('horse');
    await next.forget(launch);
    expect(docker.containers()).toEqual([]);
  });

  it('says what to do without Docker, and what Docker said of an image', async () => {
    const without = await laptop({ PATH: folderWith() }).start(launchOf(['true']));
    expect(without).toMatchObject({ permanent: true, message: expect.stringContaining('NOROSHI_CONTAINERS=direct') });
    const refused = await laptop(dockerStandIn().variables).start(launchOf(['true'], { image: 'missing@sha256:1' }));
    expect(refused).toMatchObject({ permanent: true, message: expect.stringContaining('pull access denied') });
  });
});

describe('Cloud Run', () => {
  containersContract(async (launch) => (await google(SECRETS, launch)).containers);

  it('does not repeat a start whose reply was lost, and another instance finds it, pages down', async () => {
    const launch = launchOf(['sh', '-c', 'exit 0']);
    const { containers, cloudRun, open } = await google({}, launch);
    cloudRun.disturb({ method: 'run.jobs.run', afterwards: true });
    await expect(containers.start(launch)).rejects.toThrow('did not say whether');
    expect(cloudRun.executions()).toHaveLength(1);
    for (let others = 0; others < 4; others++) await containers.start(launchOf(['sh', '-c', 'exit 1']));
    expect(await open().containers.wait(launch, 30_000)).toEqual({ state: 'succeeded' });
  });

  it('repeats a start that was turned away', async () => {
    const launch = launchOf(['true']);
    const { containers, cloudRun } = await google({}, launch);
    cloudRun.disturb({ method: 'run.jobs.run', error: new ApiError(429, 'rateLimitExceeded', 'Slow down.') });
    expect(await containers.start(launch)).toEqual({ state: 'running' });
    expect(cloudRun.executions()).toHaveLength(1);
  });

  it("runs no image but the revision's, also when the job changes at that moment", async () => {
    const launch = launchOf(['true']);
    const { containers, cloudRun } = await google({}, launch);
    const newer = await containers.start({ ...launch, image: `${launch.image.slice(0, -1)}b` });
    expect(newer).toMatchObject({ permanent: true, message: expect.stringContaining('apply Terraform') });
    expect(await containers.start({ ...launch, job: 'ml.other' })).toMatchObject({ state: 'failed', permanent: true });

    const meanwhile = () => (cloudRun.jobs[0].image = 'another');
    cloudRun.disturb({ method: 'run.jobs.run', error: new ApiError(429, 'rateLimitExceeded', 'Later.'), meanwhile });
    expect(await containers.start(launch)).toMatchObject({ message: expect.stringContaining('has been changed') });
    expect(cloudRun.executions()).toEqual([]);
  });
});
