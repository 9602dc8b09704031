import pMap, { pMapSkip } from 'p-map';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { readCatalogue, readJson, revisionName, type CatalogueEntry } from '../../lib/engine/catalogue.ts';
import { FAN_OUT, type ReadPorts } from '../../lib/engine/store.ts';
import type { Deployment } from '../../lib/google/deployment.ts';
import { openGooglePorts, type GooglePorts } from '../../lib/google/ports.ts';
import { unlessStatus } from '../../lib/google/retries.ts';
import { UserError } from '../../lib/user-error.ts';
import { deploymentId, type Environment } from '../project/environments.ts';
import type { StepProvisions } from './step-needs.ts';
import { STORED_FORMAT, type Needs } from './terraform-inputs.ts';

/** What Terraform has made ready. `format` is the `STORED_FORMAT` of the noroshi that built the functions. */
export type Provisions = Needs & StepProvisions & { format: number };

/** What an environment holds now. */
export interface Deployed {
  /** Undefined until Terraform has been applied. */
  provisions: Provisions | undefined;
  /** By name, whoever deployed them. */
  pipelines: Map<string, { entry: CatalogueEntry; manifest: Manifest }>;
}

/** Connects with the user's own credentials, and reads what the environment holds. */
export async function withDeployed<T>(
  environment: Environment,
  use: (deployed: Deployed, ports: GooglePorts) => T | Promise<T>,
): Promise<T> {
  const ports = openGooglePorts(environment.deployment);
  try {
    return await use(await readDeployed(ports, environment), ports);
  } finally {
    await ports.close();
  }
}

async function readDeployed(ports: ReadPorts, { deployment, settings }: Environment): Promise<Deployed> {
  const [provisions, catalogue] = await Promise.all([
    readProvisions(ports, deployment),
    // Until Terraform has been applied, the environment's own bucket is not there.
    unlessStatus(settings.flags_bucket === undefined ? [404] : [], readCatalogue(ports)),
  ]);
  const pipelines = await pMap(
    catalogue ?? [],
    async (entry) => {
      const stored = await readJson<Manifest>(ports, revisionName(entry.pipeline, entry.revision));
      // One whose revision was deleted counts as new, so that a deploy can put it back.
      return stored ? ([entry.pipeline, { entry, manifest: stored.value }] as const) : pMapSkip;
    },
    FAN_OUT,
  );
  return { provisions, pipelines: new Map(pipelines) };
}

export async function readProvisions(ports: ReadPorts, deployment: Deployment): Promise<Provisions | undefined> {
  const object = await ports.objects.flags.read(`deployments/${deploymentId(deployment)}.json`);
  return object && (JSON.parse(new TextDecoder().decode(object.body)) as Provisions);
}

/** Older functions would refuse what this noroshi writes, and their runs would stand still. */
export function checkFunctionsAreCurrent(provisions: Provisions | undefined): void {
  if (!provisions || provisions.format >= STORED_FORMAT) return;
  throw new UserError(
    'The functions are from an older noroshi than this one. Run `noroshi build`, and apply Terraform first.',
  );
}

export function provisionsOf({ provisions }: Deployed, env: string): Provisions {
  if (provisions) return provisions;
  throw new UserError(`${env} is not set up yet. Run \`noroshi build --env ${env}\`, and apply Terraform as it says.`);
}

export function catalogueOf({ pipelines }: Deployed): Manifest[] {
  return [...pipelines.values()].map(({ manifest }) => manifest);
}
