import type { Job, Manifest } from '../../lib/compiler/manifest.ts';
import { cloudRunJobName, definitionOf } from '../../lib/google/container-names.ts';
import { splitSecret } from '../../lib/ports/secrets.ts';

/** What Terraform has made ready for steps in code. */
export interface StepProvisions {
  /** The hash of each container's definition, by `pipeline/job`. */
  containers: Record<string, string>;
  /** By function, the secrets that it may read. */
  secrets: Record<string, string[]>;
}

const functionOf = ({ dedicated }: Job): string => (dedicated === undefined ? 'job' : `job-${dedicated}`);

function containersIn(manifests: Manifest[]) {
  return manifests.flatMap(({ pipeline, jobs }) =>
    jobs.flatMap(({ action, ...job }) =>
      action.kind === 'container' ? [{ key: `${pipeline}/${job.id}`, pipeline, job: { ...job, action } }] : [],
    ),
  );
}

function secretsByFunction(manifests: Manifest[]): StepProvisions['secrets'] {
  const secrets: StepProvisions['secrets'] = {};
  for (const job of manifests.flatMap(({ jobs }) => jobs)) {
    const names = Object.values(job.action.kind === 'code' ? job.action.secrets : {}).map(
      (one) => splitSecret(one).name,
    );
    if (names.length > 0)
      secrets[functionOf(job)] = [...new Set([...(secrets[functionOf(job)] ?? []), ...names])].sort();
  }
  return secrets;
}

/** The `containers` and `secrets` of the module's `pipelines`. */
export function stepInputs(prefix: string, manifests: Manifest[]): object {
  const containers = containersIn(manifests).map(({ key, pipeline, job }) => {
    const { image, command, secrets } = job.action;
    const container = {
      name: cloudRunJobName(prefix, { pipeline, job: job.id }),
      definition: definitionOf(job.action),
      image,
      program: command[0] ?? null,
      secrets: Object.fromEntries(Object.entries(secrets).map(([name, secret]) => [name, splitSecret(secret)])),
      function: functionOf(job),
      tables: job.writes.length > 0 ? 'write' : job.reads.length > 0 ? 'read' : 'none',
    };
    return [key, container] as const;
  });
  return { containers: Object.fromEntries(containers), secrets: secretsByFunction(manifests) };
}

/**
 * The project's datasets that need an explicit grant, because an account other than their creator writes to them: a
 * second function's, or a container's.
 */
export function datasetsNeedingGrants(manifests: Manifest[], project: string): string[] {
  const creators = new Map<string, string>();
  const needing = new Set<string>();
  for (const job of manifests.flatMap(({ jobs }) => jobs)) {
    for (const [owner, dataset = ''] of job.writes.map((table) => table.split('.'))) {
      if (owner !== project) continue;
      if (!creators.has(dataset)) creators.set(dataset, functionOf(job));
      if (job.action.kind === 'container' || creators.get(dataset) !== functionOf(job)) needing.add(dataset);
    }
  }
  return [...needing];
}

/** What these pipelines' steps need and Terraform has not applied, in words. */
export function missingForSteps(manifests: Manifest[], provided: StepProvisions): string[] {
  const containers = containersIn(manifests)
    .filter(({ key, job }) => provided.containers[key] !== definitionOf(job.action))
    .map(({ key }) => `Cloud Run does not have this image, program and secrets for ${key}`);
  const secrets = Object.entries(secretsByFunction(manifests)).flatMap(([reader, names]) =>
    names
      .filter((name) => !provided.secrets[reader]?.includes(name))
      .map((name) => `the function ${reader} may not read the secret ${name}`),
  );
  return [...containers, ...secrets];
}
