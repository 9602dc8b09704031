import gax, { type ClientOptions } from 'google-gax';

export function grpcOptions(projectId: string, endpoint: string | undefined): ClientOptions {
  // Without `gaxServerStreamingRetries`, a failed stream is retried after seconds even when the call turns retries off.
  const options = { projectId, gaxServerStreamingRetries: true, 'grpc.enable_channelz': 0 };
  if (!endpoint) return options;
  const [servicePath, port] = endpoint.split(':');
  const anonymous = {
    sslCreds: gax.grpc.credentials.createInsecure(),
    authClient: new gax.googleAuthLibrary.PassThroughClient(),
  };
  return { ...options, ...anonymous, servicePath, port: Number(port) };
}
