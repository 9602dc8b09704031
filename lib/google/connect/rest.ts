// Google's JSON APIs, through its auth library, which adds the token and chooses any proxy.
import { gunzipSync } from 'node:zlib';
import { type gaxios, GoogleAuth, PassThroughClient } from 'google-auth-library';
import { ServiceError } from '../../service-error.ts';
import { withoutRequest, withTimeout } from './failures.ts';
import { exchange, type HttpReply, type HttpRequest } from './http.ts';

type RestService = 'bigquery' | 'run' | 'secretmanager' | 'storage';

export interface RestRequest {
  /** GET unless given. */
  method?: 'POST' | 'PATCH' | 'DELETE';
  /** What follows the host's name, already encoded. */
  path: string;
  /** A parameter that is undefined or empty is left out. */
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: string | Buffer;
}

/** Each method makes one try, and throws an error whose `code` is the HTTP status. */
export interface Rest {
  json<T>(service: RestService, request: RestRequest): Promise<T>;
  bytes(service: RestService, request: RestRequest): Promise<HttpReply>;
}

/** BigQuery reads a table that is backed by Sheets with the caller's own token. */
const BIGQUERY_SCOPES = ['https://www.googleapis.com/auth/bigquery', 'https://www.googleapis.com/auth/drive.readonly'];

export function connect(projectId: string, endpoints: Partial<Record<RestService, string>>): Rest {
  const forBigQuery = new GoogleAuth({ projectId, scopes: BIGQUERY_SCOPES });
  const forOthers = new GoogleAuth({ projectId, scopes: 'https://www.googleapis.com/auth/cloud-platform' });
  const anonymous = new PassThroughClient();

  async function send(service: RestService, request: RestRequest): Promise<HttpReply> {
    const { method = 'GET', path, query, headers, body } = request;
    const endpoint = endpoints[service];
    const client = endpoint ? anonymous : await (service === 'bigquery' ? forBigQuery : forOthers).getClient();
    const { data } = await client.request<HttpReply>({
      url: `${endpoint ? `http://${endpoint}` : `https://${service}.googleapis.com`}/${path}${searchOf(query)}`,
      method,
      // Without Accept-Encoding, an object stored as gzip would come decompressed and its range be ignored.
      headers: { 'Accept-Encoding': 'gzip', ...headers },
      validateStatus: () => true,
      async adapter<T>({ url, headers, agent }: gaxios.GaxiosOptionsPrepared) {
        const prepared = { url, headers: Object.fromEntries(headers), agent: agent as HttpRequest['agent'] };
        const reply = await exchange({ ...prepared, method, body });
        return { status: reply.status, data: reply } as gaxios.GaxiosResponse<T>;
      },
    });
    return data;
  }

  async function bytes(service: RestService, request: RestRequest): Promise<HttpReply> {
    const reply = await withTimeout(send(service, request)).catch((error: unknown) => {
      throw withoutRequest(error);
    });
    if (reply.status >= 300) throw errorIn(reply);
    return reply;
  }

  return {
    bytes,
    async json<T>(service: RestService, request: RestRequest) {
      const value = parsed(textOf(await bytes(service, request)) || '{}');
      // The text is not quoted, since it may hold a secret or rows.
      if (value === undefined) throw new ServiceError(`The reply of Google's ${service} API is not JSON.`, 502);
      return value as T;
    },
  };
}

function searchOf(query: RestRequest['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value = '']) =>
    value === '' ? [] : `${key}=${encodeURIComponent(value)}`,
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

function textOf({ headers, body }: HttpReply): string {
  const sent = Buffer.concat(body);
  return (headers['content-encoding'] === 'gzip' && sent.length > 0 ? gunzipSync(sent) : sent).toString();
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

interface ErrorBody {
  error?: { message?: string; errors?: { message?: string; reason?: string }[] };
}

/** A refused download, and a refusal by a proxy on the way, are plain text. */
function errorIn(reply: HttpReply): ServiceError {
  const text = textOf(reply);
  const { message = text, errors = [] } = (parsed(text) as ErrorBody | undefined)?.error ?? {};
  const messages = new Set([message, ...errors.map((error) => error.message)].filter(Boolean));
  return new ServiceError([...messages].join('\n') || `HTTP status ${reply.status}`, reply.status, errors[0]?.reason);
}
