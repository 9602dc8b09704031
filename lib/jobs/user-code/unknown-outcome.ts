import type { Job } from '../../compiler/manifest.ts';
import type { Failure } from '../../engine/rules/job-record.ts';

const FOR_A_PERSON =
  'See what it has done; then `noroshi retry` runs it again with the same idempotency key, and `noroshi mark` takes your word for it';

/** A transient failure, which only a job that is safe to repeat is retried for. */
export function unknownOutcome({ repeatable }: Job, cause: string): Failure {
  return { kind: 'transient', message: `its outcome is unknown: ${cause}${repeatable ? '' : `. ${FOR_A_PERSON}`}` };
}
