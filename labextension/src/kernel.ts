/** The line to the kernel, which holds every rule. Its other end is `urirepair_magic/frontends/magics/extension.py`. */

import { ISessionContext } from "@jupyterlab/apputils";
import { KernelMessage } from "@jupyterlab/services";

const COMM = "urirepair_magic.editor";

type Question = { check: string } | { sources: Record<string, string>; marks: Record<string, string> };

const latest = new WeakMap<ISessionContext, Promise<unknown>>();

/** The sessions whose kernel was too busy for a question. A widget's message is enough for that. */
export const unasked = new WeakSet<ISessionContext>();

/** The kernel's answer, or null if it is busy, is gone or has not loaded the magics. */
export function ask<Answer>(session: ISessionContext, question: Question): Promise<Answer | null> {
  // One at a time, or the kernel would look busy to the next.
  const answer = Promise.resolve(latest.get(session)).then(() => send<Answer>(session, question));
  latest.set(session, answer);
  return answer;
}

/** A comm opened from here would make a kernel with no magics log an error, and would run beside a cell. */
async function send<Answer>(session: ISessionContext, data: Question): Promise<Answer | null> {
  const kernel = session.session?.kernel;
  if (kernel?.status === "busy") unasked.add(session);
  if (kernel?.status !== "idle" || kernel.connectionStatus !== "connected") return null;
  let answer = null as Answer | null;
  try {
    const { content } = await kernel.requestCommInfo({ target_name: COMM });
    if (content.status !== "ok" || !(COMM in content.comms)) return null;
    const request = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<"shell">>({
      msgType: "comm_msg",
      channel: "shell",
      session: kernel.clientId,
      content: { comm_id: COMM, data },
    });
    const future = kernel.sendShellMessage(request, false, true);
    future.onIOPub = (message) => {
      answer = (dataOf(message) as Answer | null) ?? answer;
    };
    await future.done;
  } catch {
    return null; // A restart cancels what was asked.
  }
  return answer;
}

/** What the message holds, if it is one of ours. */
export function dataOf(message: KernelMessage.IMessage): object | null {
  return KernelMessage.isCommMsgMsg(message) && message.content.comm_id === COMM ? message.content.data : null;
}
