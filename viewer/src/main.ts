document.body.append(document.getElementById("data")?.textContent ?? "");
