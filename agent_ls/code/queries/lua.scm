(function_declaration name: (_) @name) @function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (function_definition))) @function
(field name: (identifier) @name value: (function_definition)) @function
(assignment_statement (variable_list name: [(identifier) (dot_index_expression)] @name)) @variable
(function_definition) @body
(variable_declaration (variable_list name: (identifier) @name)) @variable
(assignment_statement
  (variable_list . name: (_) @owner)
  (expression_list . value: (table_constructor (field name: (identifier) @name) @field)))
