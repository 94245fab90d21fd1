//! The page, as one document that loads nothing else.

pub const PAGE: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>trimtabd</title>\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<link rel=\"icon\" href=\"data:,\">\n",
    "<style>\n",
    include_str!("page.css"),
    "</style>\n",
    include_str!("page.html"),
    "<script>\n\"use strict\";\n",
    include_str!("dom.js"),
    include_str!("words.js"),
    include_str!("chart.js"),
    include_str!("fleet.js"),
    include_str!("workload.js"),
    include_str!("main.js"),
    "</script>\n</html>\n",
);

pub const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:";
