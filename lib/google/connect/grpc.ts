import gax, { type ClientOptions, type grpc } from 'google-gax';
import { REQUEST_TIMEOUT_MS } from './failures.ts';

export function grpcOptions(projectId: string, endpoint: string | undefined): ClientOptions {
  const options = { projectId, 'grpc.enable_channelz': 0 };
  if (!endpoint) return options;
  const [servicePath, port] = endpoint.split(':');
  const anonymous = {
    sslCreds: gax.grpc.credentials.createInsecure(),
    authClient: new gax.googleAuthLibrary.PassThroughClient(),
  };
  return { ...options, ...anonymous, servicePath, port: Number(port) };
}

/** What follows the request in a call. Google routes it by `resource`, such as `{ topic }`, without reading its body. */
export function callOptions(
  resource: Record<string, string>,
  headers: Record<string, string> = {},
): [grpc.Metadata, grpc.CallOptions] {
  const metadata = new gax.grpc.Metadata();
  metadata.set('x-goog-request-params', gax.routingHeader.fromParams(resource));
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  return [metadata, { deadline: Date.now() + REQUEST_TIMEOUT_MS }];
}
