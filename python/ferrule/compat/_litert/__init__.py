"""The two Python APIs of LiteRT: Interpreter and CompiledModel."""
