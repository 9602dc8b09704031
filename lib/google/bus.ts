import { coalesce } from '../coalesce.ts';
import type { Bus, Delivery, Message, Topic } from '../ports/bus.ts';
import type { Clients } from './clients.ts';
import { type Deployment, topicName } from './deployment.ts';
import { needing } from './grants.ts';
import { REQUEST_TIMEOUT_MS, withRetries } from './retries.ts';

const MESSAGES_PER_REQUEST = 500;

/** Pub/Sub. Messages published to one topic in one turn of the event loop share a request. */
export function openGoogleBus(deployment: Deployment, clients: Pick<Clients, 'publisher'>): Bus {
  const publishers = new Map<Topic, (message: Message) => Promise<string>>();

  async function send(topic: Topic, messages: Message[]): Promise<string[]> {
    const client = await clients.publisher();
    const request = {
      topic: `projects/${deployment.project}/topics/${topicName(deployment, topic)}`,
      messages: messages.map(({ data, attributes }) => ({ data: Buffer.from(data), attributes })),
    };
    const options = { isBundling: false, retry: null, timeout: REQUEST_TIMEOUT_MS };
    const reply = withRetries(() => client.publish(request, options));
    const [{ messageIds }] = await needing('pubsub.publisher', request.topic, reply);
    return messageIds ?? [];
  }

  return {
    publish(topic, message) {
      const publish = publishers.get(topic) ?? coalesce((all: Message[]) => send(topic, all), MESSAGES_PER_REQUEST);
      publishers.set(topic, publish);
      return publish(message);
    },
  };
}

interface PushedMessage {
  messageId?: string;
  publishTime?: string;
  /** Base64. */
  data?: string;
  attributes?: Record<string, string> | null;
}

/**
 * The Pub/Sub message in what a function was called with, if there is one. That is a CloudEvent, or a push request's
 * own body when the message has no data, since the framework then leaves it unconverted.
 */
export function deliveryOf(event: unknown): Delivery | undefined {
  const body = event as { data?: { message?: PushedMessage }; message?: PushedMessage } | null | undefined;
  const { messageId, publishTime, data, attributes } = body?.data?.message ?? body?.message ?? {};
  const publishedAt = Date.parse(publishTime ?? '');
  if (!messageId || Number.isNaN(publishedAt)) return undefined;
  return {
    id: messageId,
    publishedAt,
    data: Buffer.from(data ?? '', 'base64').toString(),
    attributes: attributes ?? {},
  };
}
