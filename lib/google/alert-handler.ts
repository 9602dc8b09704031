import { digest } from '../digest.ts';
import { reportBlocked } from '../engine/denials.ts';
import { isDenial } from '../engine/rules/denials.ts';
import type { Delivery } from '../ports/bus.ts';
import type { Ports } from '../ports/index.ts';

const LONGEST_TEXT = 1500;
const POST_TIMEOUT_MS = 30_000;
/** The webhook is busy, or its server is down. */
const isTransientStatus = (status: number): boolean => status === 408 || status === 429 || status >= 500;
/** The webhook works, and will never take this text. */
const REFUSES_THE_TEXT = new Set([400, 413, 422]);

/** Something that a person should hear of once. */
interface Alert {
  /** The same for every message about it. */
  incident: string;
  text: string;
  /** The command that recovers it. */
  command?: string;
}

interface AlertMessage {
  /** An entry of ours, from the log sink. */
  jsonPayload?: { incident?: unknown; message?: unknown; recover?: unknown };
  /** From Cloud Monitoring, which watches the sweep. */
  incident?: { incident_id?: unknown; state?: unknown; policy_name?: unknown; documentation?: { content?: unknown } };
}

/**
 * The alert function: posts each incident to a Slack-compatible webhook. An incident is marked after it is posted, so a
 * crash between the two repeats an alert and never loses one.
 */
export async function handleAlert(ports: Ports, delivery: Delivery, webhook = ''): Promise<void> {
  const alert = alertOf(delivery.data);
  if (!alert) return ports.log({ severity: 'WARNING', event: 'ignored', message: 'a message held no alert' });
  const marker = `alerts/${digest(alert.incident)}`;
  // A denied bucket may be the very thing that the alert is about.
  const unlessDenied = (error: unknown): void => {
    if (!isDenial(error)) throw error;
    reportBlocked(ports, error.message, { message: `alerts may be posted more than once: ${error.message}` });
  };
  if (await ports.objects.work.stat(marker).catch(unlessDenied)) return;
  await post(ports, webhook.trim(), slackText(ports.settings.environment, alert));
  await ports.objects.work.write(marker, alert.incident, { ifGeneration: '0' }).catch(unlessDenied);
}

/** The alert in a message of the alerts topic, if it holds one. */
function alertOf(data: string): Alert | undefined {
  let message: AlertMessage | null;
  try {
    message = JSON.parse(data) as AlertMessage | null;
  } catch {
    return undefined;
  }
  const { incident, message: text, recover } = message?.jsonPayload ?? {};
  if (typeof incident === 'string' && typeof text === 'string') {
    return { incident, text, command: typeof recover === 'string' ? recover : undefined };
  }
  const { incident_id: id, state, policy_name: policy, documentation } = message?.incident ?? {};
  if (typeof id !== 'string' || typeof policy !== 'string') return undefined;
  if (state === 'closed') return { incident: `monitoring/${id}/closed`, text: `Resolved: ${policy}` };
  const advice = typeof documentation?.content === 'string' ? `. ${documentation.content}` : '';
  return { incident: `monitoring/${id}/open`, text: policy + advice };
}

/** An error can quote a user's data. In a code block, with `<` escaped, it can't mention a channel or hide a link. */
function slackText(environment: string, { text, command }: Alert): string {
  const block = (content: string): string => {
    const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
    return `\n\`\`\`\n${escaped.replace(/`(?=`)/g, '`\u200b')}\n\`\`\``;
  };
  const shown = text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
  return `*noroshi ${environment}*${block(shown)}${command ? `\nTo recover:${block(command)}` : ''}`;
}

/**
 * The URL is the secret, and the errors of `fetch` can quote it, so none of them is passed on. A webhook that refuses
 * everything is an incident, which email still carries. Its alerts are kept for when it is mended, and since they have
 * a subscription to themselves they hold up no job.
 */
async function post(ports: Ports, webhook: string, text: string): Promise<void> {
  const report = (problem: string): Error => {
    reportBlocked(ports, problem, { message: problem });
    return new Error(problem);
  };
  if (!URL.canParse(webhook)) throw report("The webhook's secret does not hold a URL. Add a version that does.");
  const reply = await fetch(webhook, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify({ text }),
    // Following a redirect would turn the post into a GET, and its success would be taken for the alert's.
    redirect: 'manual',
    signal: AbortSignal.timeout(POST_TIMEOUT_MS),
  }).catch(() => undefined);
  await reply?.body?.cancel();
  if (reply?.ok) return;
  const problem = `The webhook ${reply ? `answered ${reply.status}` : 'could not be reached'}.`;
  if (!reply || isTransientStatus(reply.status)) throw new Error(problem);
  if (!REFUSES_THE_TEXT.has(reply.status))
    throw report(`${problem} Add a version of its secret with a URL that works.`);
  report(`${problem} It did not take an alert, so look for incidents in the logs.`);
}
