"""Writes a Rust module that compiles only while a release's public items keep their signatures and traits.

    python tests/frozen/rust_api.py CHECKOUT > tests/frozen/rust/src/v0_1_0.rs

It reads rustdoc's JSON, which is unstable. This follows format 57, of Rust 1.95. What it writes is stable Rust.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Traits that stable Rust cannot name.
UNSTABLE = {"Freeze", "StructuralPartialEq", "UnsafeUnpin"}


def rustdoc(checkout):
    with tempfile.TemporaryDirectory() as target:
        command = ["cargo", "rustdoc", "-q", "-p", "trimtab", "--all-features", "--target-dir", target]
        options = ["--", "-Zunstable-options", "--output-format", "json"]
        subprocess.run(command + options, cwd=checkout, env={**os.environ, "RUSTC_BOOTSTRAP": "1"}, check=True)
        return json.loads(Path(target, "doc/trimtab.json").read_text())


def only(tagged):
    """The tag and the content of one of rustdoc's enums."""
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def listed(items, opening="", closing=""):
    text = ", ".join(items)
    return text and opening + text + closing


class Syntax:
    """Spells rustdoc's types as Rust. `this` stands for `Self`, and `elided` for a lifetime that was left out."""

    def __init__(self, paths, this=None, elided="'_"):
        self.paths, self.this, self.elided = paths, this, elided

    def lifetime(self, name):
        return self.elided if name in (None, "'_") else name

    def type(self, tagged):
        match only(tagged):
            case "generic", "Self":
                return self.this
            case "generic" | "primitive", name:
                return name
            case "resolved_path", path:
                return self.path(path)
            case "borrowed_ref", {"lifetime": lifetime, "is_mutable": mutable, "type": inner}:
                text = f"({self.type(inner)})" if "dyn_trait" in inner else self.type(inner)
                return f"&{self.lifetime(lifetime)} {'mut ' * mutable}{text}".replace("&'_ ", "&")
            case "slice", inner:
                return f"[{self.type(inner)}]"
            case "array", {"type": inner, "len": length}:
                return f"[{self.type(inner)}; {length}]"
            case "tuple", members:
                return f"({''.join(f'{self.type(member)}, ' for member in members).rstrip()})"
            case "dyn_trait", {"traits": traits}:
                return "dyn " + " + ".join(self.path(bound["trait"]) for bound in traits)
            case "impl_trait", bounds:
                return "impl " + " + ".join(self.bounds(bounds))
        raise NotImplementedError(tagged)

    def path(self, path, constraints=()):
        match only(path["args"] or {"angle_bracketed": {"args": [], "constraints": []}}):
            case "parenthesized", {"inputs": inputs, "output": output}:
                inner = Syntax(self.paths, self.this)
                return f"{self.paths[path['id']]}({listed(map(inner.type, inputs))}){inner.returns(output)}"
            case _, {"args": arguments, "constraints": own}:
                equal = [f"{each['name']} = {self.type(each['binding']['equality']['type'])}" for each in own]
                return self.paths[path["id"]] + listed([*map(self.argument, arguments), *equal, *constraints], "<", ">")

    def argument(self, tagged):
        kind, value = only(tagged)
        return self.type(value) if kind == "type" else value["expr"] if kind == "const" else self.lifetime(value)

    def returns(self, output):
        return f" -> {self.type(output)}" if output else ""

    def bounds(self, bounds):
        def bound(kind, value):
            if kind == "trait_bound":
                return "?" * (value["modifier"] == "maybe") + self.path(value["trait"])
            return f"use<{listed(only(captured)[1] for captured in value)}>" if kind == "use" else value

        return [bound(*only(each)) for each in bounds]

    def generics(self, *declarations, lifetimes=(), by_value=False):
        """The parameters of some declarations, in angle brackets, and their `where` clause."""
        parameters, clauses = dict.fromkeys(lifetimes), []
        for declaration in declarations:
            for parameter in declaration["params"]:
                name, (kind, about) = parameter["name"], only(parameter["kind"])
                if not about.get("is_synthetic"):
                    parameters[f"const {name}: {self.type(about['type'])}" if kind == "const" else name] = None
                    clauses += [f"{name}: {bound}" for bound in self.bounds(about.get("bounds", []))]
            for predicate in declaration["where_predicates"]:
                about = predicate["bound_predicate"]
                clauses += [f"{self.type(about['type'])}: {bound}" for bound in self.bounds(about["bounds"])]
        in_order = sorted(parameters, key=lambda parameter: not parameter.startswith("'"))
        kept = (clause for clause in dict.fromkeys(clauses) if not (by_value and "?" in clause))
        return listed(in_order, "<", ">"), listed(kept, " where ")


class Crate:
    """Gives a line of Rust for each promise. `NAME` in a line stands for a name of its own."""

    def __init__(self, doc):
        self.items = {int(number): item for number, item in doc["index"].items()}
        self.public = sorted(self.walk(self.items[doc["root"]], "trimtab"), key=lambda found: found[0])
        # What the standard library defines in a private module, it exports from the top one.
        self.paths = {
            int(number): "::".join([*about["path"][:-1][:2], about["path"][-1]])
            for number, about in doc["paths"].items()
            if about["path"][0] in ("core", "alloc")
        }
        self.paths |= {item["id"]: path for path, item in self.public}

    def walk(self, module, path):
        for item in (self.items[number] for number in module["inner"]["module"]["items"]):
            name = item["name"]
            if use := item["inner"].get("use"):
                name, item = use["name"], self.items[use["id"]]
            yield from self.walk(item, f"{path}::{name}") if "module" in item["inner"] else [(f"{path}::{name}", item)]

    def lines(self):
        for path, item in self.public:
            kind, about = only(item["inner"])
            if kind == "function":
                yield self.function(path, about, Syntax(self.paths))
            elif kind == "constant":
                yield f"const _: {Syntax(self.paths).type(about['type'])} = {path};"
            elif kind == "trait":
                yield f"fn NAME(_: impl {path}) {{}}"
            elif kind in ("struct", "enum"):
                yield from self.data_type(path, item, kind, about)
            else:
                raise NotImplementedError(f"{path} is a {kind}")

    def function(self, path, about, syntax, *outer):
        inputs = about["sig"]["inputs"]
        receiver = inputs[0][1].get("borrowed_ref") if inputs and inputs[0][0] == "self" else None
        # Only a method's result borrows from its first argument unasked.
        borrowed = Syntax(self.paths, syntax.this, (receiver["lifetime"] or "'this") if receiver else "'_")
        parameters, where = syntax.generics(*outer, about["generics"], lifetimes=[borrowed.elided] * bool(receiver))
        typed = (f"a{n}: {(syntax if n else borrowed).type(kind)}" for n, (_, kind) in enumerate(inputs))
        call = f"{path}({listed(f'a{n}' for n in range(len(inputs)))})"
        head = f"{'const ' * about['header']['is_const']}fn NAME{parameters}({listed(typed)})"
        return f"{head}{borrowed.returns(about['sig']['output'])}{where} {{ {call} }}"

    def data_type(self, path, item, kind, about):
        own = about["generics"]["params"]
        syntax = Syntax(self.paths, path + listed((parameter["name"] for parameter in own), "<", ">"))
        parameters, where = syntax.generics(about["generics"], by_value=True)
        head = f"fn NAME{parameters}(it: {syntax.this}){where}"
        if kind == "struct":
            yield f"{head} {{ match it {{ {self.arm(path, item, syntax)} }} }}"
        else:
            variants = [self.items[number] for number in about["variants"]]
            arms = [self.arm(f"{path}::{variant['name']}", variant, syntax) for variant in variants]
            yield f"{head} {{ match it {{ {listed(arms + ['_ => {}'] * ('non_exhaustive' in item['attrs']))} }} }}"
            for variant in variants:
                if number := variant["inner"]["variant"]["discriminant"]:
                    yield f"const _: () = assert!({path}::{variant['name']} as i64 == {number['value']});"
        defaults = [only(parameter["kind"])[1].get("default") for parameter in own]
        if defaults and all(defaults):
            spelt = listed(default if isinstance(default, str) else syntax.type(default) for default in defaults)
            yield f"fn NAME(it: {path}) -> {path}<{spelt}> {{ it }}"
        for number in about["impls"]:
            yield from self.implementation(self.items[number]["inner"]["impl"], about["generics"])

    def arm(self, path, item, syntax):
        """Matches a struct or a variant, and holds each field to its type. It has `..` only where users need one."""
        form, about = only(only(item["inner"])[1]["kind"])
        numbers = about if form == "tuple" else (about or {}).get("fields", [])
        fields = [self.items[number] for number in numbers if number is not None]
        is_open = None in numbers or "non_exhaustive" in item["attrs"]
        is_open |= form != "tuple" and bool(about) and about["has_stripped_fields"]
        bound = [f"{field['name']}: f{n}" for n, field in enumerate(fields)] + [".."] * is_open
        typed = (f"let _: {syntax.type(field['inner']['struct_field'])} = f{n}; " for n, field in enumerate(fields))
        return f"{path} {{ {listed(bound)} }} => {{ {''.join(typed)}}}"

    def implementation(self, about, of_type):
        trait = about["trait"]
        # Other crates' traits come with features and versions of their own.
        if about["blanket_impl"] or about["is_negative"] or (trait and trait["id"] not in self.paths):
            return
        syntax = Syntax(self.paths, Syntax(self.paths).type(about["for"]))
        members = [self.items[number] for number in about["items"]]
        if trait and trait["path"] not in UNSTABLE:
            types = [(member["name"], member["inner"].get("assoc_type")) for member in members]
            named = Syntax(self.paths, syntax.this, "'static")  # a bound may not elide a lifetime
            bound = named.path(trait, [f"{name} = {syntax.type(each['type'])}" for name, each in types if each])
            parameters, where = syntax.generics(about["generics"], *[of_type] * about["is_synthetic"], by_value=True)
            yield f"fn NAME{parameters}(it: {syntax.this}) -> impl {bound}{where} {{ it }}"
        for member in [] if trait else members:
            path, (kind, inner) = f"<{syntax.this}>::{member['name']}", only(member["inner"])
            if kind == "function":
                yield self.function(path, inner, syntax, about["generics"])
            else:
                parameters, where = syntax.generics(about["generics"])
                yield f"const fn NAME{parameters}() -> {syntax.type(inner['type'])}{where} {{ {path} }}"


def module(checkout):
    doc = rustdoc(checkout)
    lines = (line.replace("fn NAME", f"fn f{n}", 1) for n, line in enumerate(Crate(doc).lines()))
    return (
        f"//! The Rust API of {doc['crate_version']}. Generated by `make freeze`: do not edit.\n"
        + "\n".join(lines)
        + "\n"
    )


if __name__ == "__main__":
    sys.stdout.write(module(sys.argv[1]))
