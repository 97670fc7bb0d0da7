/*
 * roles.c
 *	  A change of role that passes by the setting "role", as the extension set_user makes it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(become);

Datum
become(PG_FUNCTION_ARGS)
{
	SetCurrentRoleId(get_role_oid(text_to_cstring(PG_GETARG_TEXT_PP(0)), false), false);
	PG_RETURN_VOID();
}
