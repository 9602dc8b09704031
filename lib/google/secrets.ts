import { type Secrets, splitSecret } from '../ports/secrets.ts';
import { UserError } from '../user-error.ts';
import type { Clients } from './clients.ts';
import type { Deployment } from './deployment.ts';
import { hasStatus, withRetries } from './retries.ts';

/** Secret Manager, in the environment's own project. Nothing is kept, so a new version counts at once. */
export function openGoogleSecrets({ project }: Deployment, clients: Pick<Clients, 'rest'>): Secrets {
  return {
    async read(secret) {
      const { name, version } = splitSecret(secret);
      const rest = await clients.rest();
      const path = `v1/projects/${project}/secrets/${name}/versions/${version}:access`;
      try {
        const { payload } = await withRetries(() => rest<{ payload?: { data?: string } }>('secretmanager', path));
        return Buffer.from(payload?.data ?? '', 'base64').toString();
      } catch (error) {
        // 400: the version is disabled or destroyed.
        if (!hasStatus(error, [400, 403, 404])) throw error;
        const advice = `see that ${project} has it, with an enabled version, and that Terraform has been applied`;
        throw new UserError(`the secret ${name} is missing or denied; ${advice}. ${(error as Error).message}`);
      }
    },
  };
}
