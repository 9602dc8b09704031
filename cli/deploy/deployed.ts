import pMap, { pMapSkip } from 'p-map';
import { readCatalogue, readJson, revisionName, type CatalogueEntry } from '../../lib/engine/catalogue.ts';
import { FAN_OUT, type ReadPorts } from '../../lib/engine/store.ts';
import { openGooglePorts, type GooglePorts } from '../../lib/google/ports.ts';
import { unlessStatus } from '../../lib/google/retries.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { UserError } from '../../lib/user-error.ts';
import { deploymentId, type Environment } from '../project/environments.ts';
import type { StepProvisions } from './step-needs.ts';
import type { Needs } from './terraform-inputs.ts';

/** What Terraform has made ready. `format` is the newest of compiled pipeline that the functions read. */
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
    ports.objects.flags.read(`deployments/${deploymentId(deployment)}.json`),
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
  return {
    provisions: provisions && (JSON.parse(new TextDecoder().decode(provisions.body)) as Provisions),
    pipelines: new Map(pipelines),
  };
}

export function provisionsOf({ provisions }: Deployed, env: string): Provisions {
  if (provisions) return provisions;
  throw new UserError(`${env} is not set up yet. Run \`noroshi build --env ${env}\`, and apply Terraform as it says.`);
}

export function catalogueOf({ pipelines }: Deployed): Manifest[] {
  return [...pipelines.values()].map(({ manifest }) => manifest);
}
