(class_declaration name: (_) @name) @class
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: [(property_identifier) (private_property_identifier)] @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (generator_function)]) @function
(variable_declarator name: (identifier) @name value: (class)) @class
(variable_declarator name: (identifier) @name) @variable
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: (member_expression object: (_) @owner property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @attribute
[(arrow_function) (function_expression) (generator_function)] @body
(export_statement
  (lexical_declaration (variable_declarator name: (object_pattern (shorthand_property_identifier_pattern) @name)) @variable))
(assignment_expression
  left: (_) @_exports
  right: (object (pair key: (property_identifier) @name value: [(number) (string) (array) (object) (true) (false)]) @constant)
  (#eq? @_exports "module.exports"))
