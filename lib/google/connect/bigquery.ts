import { BigQuery } from '@google-cloud/bigquery';
import { PassThroughClient } from 'google-auth-library';

export function connect(project: string, endpoint: string | undefined): BigQuery {
  // An endpoint alone does not keep this client from sending the user's credentials.
  const at = endpoint && { apiEndpoint: `http://${endpoint}`, authClient: new PassThroughClient() };
  return new BigQuery({ projectId: project, autoRetry: false, ...at });
}
