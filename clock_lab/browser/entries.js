// The page's half of entries.py: rows with a text box, and a slider, a tick box or a button.
// viser's own boxes send every keystroke, clamp it to the slider's range, and drop a message that
// another follows within 50 ms. These send only finished entries, in order.

const HANDS_OFF = 600; // ms after a user's last move of a slider, until it follows the run again
let states = {};
let outbox = [];

async function send(key, how, text) {
  const waiting = outbox.length > 1 && outbox.at(-1);
  if (waiting && how === "slid" && waiting[0] === key && waiting[1] === how) outbox.pop();
  if (outbox.push([key, how, text]) > 1) return;
  for (; outbox.length; outbox.shift()) {
    const headers = { "Clock-Entry": outbox[0].map(encodeURIComponent).join("/") };
    await fetch("entry", { headers, cache: "no-store" }).catch(() => {}); // the view has ended
  }
}

class Entry extends HTMLElement {
  connectedCallback() {
    const [box, slider, tick, button] = ["text", "range", "checkbox", "button"].map((type) =>
      this.querySelector(`input[type=${type}]`),
    );
    Object.assign(this, { box, slider, tick, keepsText: Boolean(button) });
    const finish = () => {
      if (this.typing || this.keepsText) send(this.id, "typed", box.value);
      this.typing = false;
      this.show();
    };
    if (box) {
      box.oninput = () => (this.typing = true);
      box.onkeydown = ({ key }) => {
        if (key === "Enter") finish();
        if (key === "Escape") (this.typing = false), this.show();
      };
      // Switching to another window also blurs the box, but finishes nothing.
      if (!button) box.onblur = () => document.activeElement !== box && finish();
    }
    if (button) button.onclick = finish;
    if (tick) tick.onchange = () => send(this.id, "typed", String(tick.checked));
    if (slider) {
      slider.oninput = () => {
        clearTimeout(this.sliding);
        this.sliding = setTimeout(() => ((this.sliding = 0), this.show()), HANDS_OFF);
        send(this.id, "slid", slider.value);
      };
    }
    this.show();
  }

  show() {
    const { box, slider, tick } = this;
    const state = states[this.id];
    if (!state) return;
    for (const input of this.querySelectorAll("input")) input.disabled = !state.enabled;
    if (tick) tick.checked = state.text === "true";
    if (box) box.placeholder = state.placeholder;
    if (box && !this.typing && !this.keepsText && box.value !== state.text) {
      const selected = box.value && box.selectionEnd - box.selectionStart === box.value.length;
      box.value = state.text;
      if (selected && document.activeElement === box) box.select();
    }
    if (slider && !this.sliding) Object.assign(slider, state.slider);
  }
}

// The server replaces this element whenever a row's state changes.
class States extends HTMLElement {
  connectedCallback() {
    states = JSON.parse(this.dataset.json);
    for (const entry of document.querySelectorAll("clock-entry")) entry.show?.();
  }
}

const sendWidth = () => send("window", "slid", innerWidth);
if (!customElements.get("clock-entry")) {
  customElements.define("clock-entry", Entry);
  customElements.define("clock-states", States);
  addEventListener("resize", sendWidth);
}
sendWidth();
