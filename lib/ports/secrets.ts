export interface Secrets {
  /** `secret` is a name, or `name:version`. Throws a `UserError` that says what to do if it is missing or denied. */
  read(secret: string): Promise<string>;
}

/** Reads `name` or `name:version`. */
export function splitSecret(secret: string): { name: string; version: string } {
  const [name = '', version = 'latest'] = secret.split(':');
  return { name, version };
}
