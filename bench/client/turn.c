/*
 * turn.c
 *	  The client's side of one timed turn, which overhead/client.py calls.
 *
 * It is in C because the client shares a CPU with the backend, so a slow client
 * would make every cost look a smaller share than it is.
 */
#include <libpq-fe.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SELECTS_A_BLOCK 8

extern int prepare_turn(PGconn *connection, const char *query);
extern double take_turn(PGconn **connections, int clients, int transactions, const char *text,
						int keys);
extern double take_turn_in_blocks(PGconn *connection, int selects, const char *text, int keys);
extern double take_connecting_turn(const char *parameters, int transactions, const char *text,
								   int keys);

static double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static bool
send_query(PGconn *connection, const char *text, int keys)
{
	char buffer[256];
	const char *parameter = buffer;

	if (snprintf(buffer, sizeof(buffer), "%s%ld", text ? text : "", 1 + random() % keys) >=
		(int) sizeof(buffer))
		return false;
	if (text != NULL)
		return PQsendQuery(connection, buffer);
	return PQsendQueryPrepared(connection, "turn", 1, &parameter, NULL, NULL, 0);
}

static bool
receive_one_row(PGconn *connection)
{
	PGresult *result;
	int rows = 0;

	if (!PQconsumeInput(connection))
		return false;
	while ((result = PQgetResult(connection)) != NULL)
	{
		rows += PQntuples(result);
		PQclear(result);
	}
	return rows == 1;
}

static bool
has_worked(PGresult *result)
{
	bool worked = PQresultStatus(result) == PGRES_COMMAND_OK;

	PQclear(result);
	return worked;
}

/* Prepare by the protocol, as drivers do.  Returns whether that worked. */
int
prepare_turn(PGconn *connection, const char *query)
{
	return has_worked(PQprepare(connection, "turn", query, 0, NULL));
}

/*
 * Share the transactions among the connections, and return the seconds that they
 * took, or -1 if one did not return exactly one row.
 *
 * Each gets a random key from 1 to "keys".  The key is appended to "text" or, if
 * that is NULL, is the parameter of the prepared statement "turn".
 */
double
take_turn(PGconn **connections, int clients, int transactions, const char *text, int keys)
{
	struct pollfd sockets[clients];
	double began = seconds_now();
	int sent = 0;

	for (int i = 0; i < clients; i++)
	{
		sockets[i] = (struct pollfd){.fd = PQsocket(connections[i]), .events = POLLIN};
		if (sent++ < transactions && !send_query(connections[i], text, keys))
			return -1;
	}
	for (int received = 0; received < transactions;)
	{
		if (poll(sockets, clients, -1) < 0)
			return -1;
		for (int i = 0; i < clients; i++)
		{
			if (sockets[i].revents == 0)
				continue;
			if (!receive_one_row(connections[i]))
				return -1;
			received++;
			if (sent++ < transactions && !send_query(connections[i], text, keys))
				return -1;
		}
	}
	return seconds_now() - began;
}

/* The same for one client, which puts a few selects at a time between BEGIN and COMMIT. */
double
take_turn_in_blocks(PGconn *connection, int selects, const char *text, int keys)
{
	double began = seconds_now();

	for (int left = selects; left > 0; left -= SELECTS_A_BLOCK)
	{
		int in_block = left < SELECTS_A_BLOCK ? left : SELECTS_A_BLOCK;

		if (!has_worked(PQexec(connection, "BEGIN")) ||
			take_turn(&connection, 1, in_block, text, keys) < 0 ||
			!has_worked(PQexec(connection, "COMMIT")))
			return -1;
	}
	return seconds_now() - began;
}

/* The same with a new connection for each.  That includes its backend's exit. */
double
take_connecting_turn(const char *parameters, int transactions, const char *text, int keys)
{
	double began = seconds_now();

	for (int i = 0; i < transactions; i++)
	{
		PGconn *connection = PQconnectdb(parameters);
		bool worked =
			PQstatus(connection) == CONNECTION_OK && take_turn(&connection, 1, 1, text, keys) >= 0;
		struct pollfd socket = {.fd = dup(PQsocket(connection)), .events = POLLIN};

		/* The backend leaves its socket for the kernel to close. */
		PQfinish(connection);
		worked = worked && poll(&socket, 1, -1) == 1;
		close(socket.fd);
		if (!worked)
			return -1;
	}
	return seconds_now() - began;
}
