/** What the graph's page asks of the extension, and what it saves. */

import type { Notice, Options, Requests, Target } from "../src/preview/messages";
import { Channel } from "./channel";
import type { History } from "./history";
import type { Viewpoint } from "./place";

export interface Saved {
  options?: Options;
  selected?: Target;
  viewpoint?: Viewpoint;
  history?: History;
  hasMinimap?: boolean;
  hasSidebar?: boolean;
}

export class Host extends Channel<Requests, Notice, Saved> {
  override save(change: Saved): void {
    super.save(change);
    void this.ask("keep", { state: this.saved });
  }
}
