module.exports = class {
  id() { return "clerk"; }
  async callApi(prompt) {
    return prompt === "outage" ? { error: "scripted outage" } : { output: prompt };
  }
};
