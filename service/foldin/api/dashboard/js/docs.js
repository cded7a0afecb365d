// The API reference. A tab that is signed in to the dashboard can try the routes at once.

import { storedKey } from "./session.js";

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

const reference = window.SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  displayRequestDuration: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  requestInterceptor(request) {
    // The routes' paths start at the root, but a proxy may serve them under the same prefix as this page.
    if (!request.loadSpec) request.url = new URL(".", location.href) + request.url.slice(location.origin.length + 1);
    return request;
  },
  onComplete() {
    const schemes = reference.specSelectors.securityDefinitions().keySeq();
    if (storedKey()) schemes.forEach((name) => reference.preauthorizeApiKey(name, storedKey()));
  },
});
