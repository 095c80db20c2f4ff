/** What a card's buttons need done to the notebook, which the kernel cannot reach. */

import { Notification } from "@jupyterlab/apputils";
import { ICellModel, ICodeCellModel, isCodeCellModel } from "@jupyterlab/cells";
import { IOutput } from "@jupyterlab/nbformat";
import { NotebookPanel } from "@jupyterlab/notebook";
import { KernelMessage } from "@jupyterlab/services";

import { ask, dataOf } from "./kernel";

const WIDGET = "application/vnd.jupyter.widget-view+json";
const NOTHING: IOutput = { output_type: "display_data", data: { "text/plain": "" }, metadata: {} };

interface Order {
  cell?: string;
  replace?: { old: string; new: string };
  insert?: string;
  redraw?: { controls: string; card: IOutput; figures: number; raised: boolean };
}

/** Tell the kernel what the cells hold now, so that an edited cell's buttons go dead. */
export async function reportSources(panel: NotebookPanel): Promise<void> {
  const cells = [...(panel.model?.cells ?? [])];
  const hasCard = (cell: ICellModel) =>
    isCodeCellModel(cell) && outputsOf(cell).some((output) => "urirepair_magic" in output.metadata);
  if (cells.some(hasCard)) {
    const sources = Object.fromEntries(cells.map((cell) => [cell.id, cell.sharedModel.getSource()]));
    await ask(panel.sessionContext, { sources });
  }
}

export function obey(panel: NotebookPanel, message: KernelMessage.IMessage): void {
  const order: Order | null = dataOf(message);
  if (!order?.cell || !panel.model) return;
  const index = [...panel.model.cells].findIndex((cell) => cell.id === order.cell);
  const cell = index < 0 ? null : panel.model.cells.get(index);
  if (order.redraw && cell && isCodeCellModel(cell)) redraw(cell, order.redraw);

  // Every tab hears the order, and only the one that was clicked in edits the notebook.
  if (message.parent_header.session !== panel.sessionContext.session?.kernel?.clientId) return;
  if (order.replace) {
    if (cell?.sharedModel.getSource() !== order.replace.old) {
      Notification.warning("The flow's cell has been edited or deleted, so the repair was not applied.");
      return;
    }
    cell.sharedModel.setSource(order.replace.new);
    panel.content.activeCellIndex = index;
    panel.content.mode = "edit";
    void panel.content.scrollToItem(index, "smart");
  }
  if (order.insert) {
    panel.model.sharedModel.insertCell(index + 1, {
      cell_type: "code",
      source: order.insert,
      metadata: { trusted: true },
    });
    panel.content.activeCellIndex = index + 1;
  }
}

/** A reloaded page has forgotten its display ids, and an error never had one, so outputs are found by their order. */
function redraw(cell: ICodeCellModel, { controls, card, figures, raised }: NonNullable<Order["redraw"]>): void {
  const outputs = outputsOf(cell);
  const end = outputs.findIndex(
    ({ data }) => (data[WIDGET] as { model_id?: string } | undefined)?.model_id === controls,
  );
  const start = end - figures - 1;
  if (start < 0 || !("urirepair_magic" in outputs[start].metadata)) return;
  cell.outputs.set(start, card);
  outputs.forEach((output, index) => {
    const isOutdated = index < end ? index > start : raised && output.type === "error";
    if (isOutdated) cell.outputs.set(index, NOTHING);
  });
}

function outputsOf(cell: ICodeCellModel) {
  return Array.from({ length: cell.outputs.length }, (_, index) => cell.outputs.get(index));
}
