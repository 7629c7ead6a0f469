/** The tensor viewer. It shows the windows that the server reads, and knows nothing of ONNX. */

import { Channel } from "../channel";
import { Page } from "./page";

const page = new Page(new Channel());
document.body.append(...page.elements);
void page.refresh();
