import { GoogleAuth, PassThroughClient } from 'google-auth-library';
import { ServiceError } from '../../service-error.ts';

type RestService = 'run' | 'secretmanager';

/** One try of a JSON API: a GET, or with a body a POST. It throws an error whose `code` is the HTTP status. */
export type Rest = <T>(service: RestService, path: string, body?: object) => Promise<T>;

interface RequestError extends Error {
  code?: string;
  response?: { status: number; data?: { error?: { message?: string } } };
}

export function connect(project: string, endpoints: Partial<Record<RestService, string>>, timeoutMs: number): Rest {
  const google = new GoogleAuth({ projectId: project, scopes: 'https://www.googleapis.com/auth/cloud-platform' });
  return async <T>(service: RestService, path: string, data?: object) => {
    const endpoint = endpoints[service];
    const url = `${endpoint ? `http://${endpoint}` : `https://${service}.googleapis.com`}/${path}`;
    const client = endpoint ? new PassThroughClient() : await google.getClient();
    try {
      return (await client.request<T>({ url, method: data ? 'POST' : 'GET', data, timeout: timeoutMs })).data;
    } catch (error) {
      const { response, message, code } = error as RequestError;
      throw new ServiceError(response?.data?.error?.message ?? message, response?.status ?? code ?? 'ETIMEDOUT');
    }
  };
}
