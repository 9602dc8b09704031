import { type Secrets, splitSecret } from '../ports/secrets.ts';
import { UserError } from '../user-error.ts';

/** The secret `partner-key`, in any version, is the variable `PARTNER_KEY`. */
export function openLocalSecrets(variables: NodeJS.ProcessEnv = process.env): Secrets {
  return {
    async read(secret) {
      const { name } = splitSecret(secret);
      const variable = name.toUpperCase().replaceAll('-', '_');
      const value = variables[variable];
      if (value) return value;
      throw new UserError(`the secret ${name} is missing; on a laptop, set the environment variable ${variable}`);
    },
  };
}
