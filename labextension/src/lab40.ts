/** JupyterLab 4.0's parser library lacks one property that the YAML grammar names as it loads. */

import { NodeProp } from "@lezer/common";

if (!Object.hasOwn(NodeProp, "isolate")) NodeProp.isolate = new NodeProp({ deserialize: () => "auto" });
