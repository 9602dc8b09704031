import gax, { type ClientOptions } from 'google-gax';

export function grpcOptions(projectId: string, endpoint: string | undefined): ClientOptions {
  // The older way of streaming retries by itself, after seconds, whatever a call's options say.
  const options = { projectId, gaxServerStreamingRetries: true, 'grpc.enable_channelz': 0 };
  if (!endpoint) return options;
  const [servicePath, port] = endpoint.split(':');
  const anonymous = {
    sslCreds: gax.grpc.credentials.createInsecure(),
    authClient: new gax.googleAuthLibrary.PassThroughClient(),
  };
  return { ...options, ...anonymous, servicePath, port: Number(port) };
}
