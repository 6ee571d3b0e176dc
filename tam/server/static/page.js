// The socket needs the half of the token that is not in the cookie. Signing in hands it over.
const given = new URLSearchParams(location.search).get("half");
if (given) localStorage.setItem("half", given);
const half = localStorage.getItem("half");
if (!half) location.replace("/?token=");

// Tells textual-serve's script where to connect and how large to draw, and gives it the keyboard.
const terminal = document.getElementById("terminal");
terminal.dataset.sessionWebsocketUrl = `${location.origin.replace("http", "ws")}/ws/${encodeURIComponent(half)}`;
terminal.dataset.fontSize = innerWidth < 700 ? 12 : 15;
// That script takes options from the query, such as an address to fetch.
history.replaceState(null, "", "/");

const focusOnceDrawn = new MutationObserver(() => {
  if (document.body.classList.contains("-first-byte")) {
    focusOnceDrawn.disconnect();
    if (matchMedia("(pointer: fine), (pointer: none)").matches) terminal.querySelector("textarea").focus();
  }
});
focusOnceDrawn.observe(document.body, { attributes: true });
