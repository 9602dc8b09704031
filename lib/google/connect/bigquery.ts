import { BigQuery } from '@google-cloud/bigquery';
import { PassThroughClient } from 'google-auth-library';

/** BigQuery reads a table that is backed by Sheets with the caller's own token. */
const DRIVE_SCOPE = 'https://www.googleapis.com/auth/drive.readonly';

export function connect(project: string, endpoint: string | undefined): BigQuery {
  // An endpoint alone does not keep this client from sending the user's credentials.
  const at = endpoint && { apiEndpoint: `http://${endpoint}`, authClient: new PassThroughClient() };
  return new BigQuery({ projectId: project, autoRetry: false, scopes: [DRIVE_SCOPE], ...at });
}
