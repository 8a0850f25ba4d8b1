; A @declarator holds the name, at any depth of pointers, arrays and parameter lists.
(function_definition declarator: (_) @declarator) @function
(type_definition declarator: (_) @declarator) @type
(declaration (storage_class_specifier "extern") declarator: (_) @declarator) @declaration
(declaration declarator: (_) @declarator) @variable
(field_declaration declarator: (_) @declarator) @field
(struct_specifier name: (type_identifier) @name body: (_)) @struct
(union_specifier name: (type_identifier) @name body: (_)) @struct
(enum_specifier name: (type_identifier) @name body: (_)) @enum
(enumerator name: (_) @name) @constant
(preproc_def name: (_) @name) @macro
(preproc_function_def name: (_) @name) @macro
