module.exports = class {
  id() { return "marker"; }
  async callApi(prompt) {
    if (prompt.includes("garbled")) return { output: "no verdict here" };
    const pass = prompt.includes("Thank you");
    return { output: JSON.stringify({ pass, score: +pass, reason: pass ? "Polite." : "Curt." }) };
  }
};
