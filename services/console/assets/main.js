import { start } from "./app/router.js";

if (location.hostname === "127.0.0.1") {
  // WebAuthn refuses IP addresses, and a cookie set here would not follow to localhost later.
  const url = new URL(location.href);
  url.hostname = "localhost";
  location.replace(url);
} else {
  start();
}
