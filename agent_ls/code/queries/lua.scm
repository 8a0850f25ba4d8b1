(function_declaration name: (_) @name) @function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (function_definition))) @function
(field name: (identifier) @name value: (function_definition)) @function
(assignment_statement (variable_list name: [(identifier) (dot_index_expression)] @name)) @variable
(function_definition) @body
