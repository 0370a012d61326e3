// Fetches, loads and stores of any address, and a memory that answers and stalls as it likes.

wire asks = read_address_valid && read_address_ready;
wire answered = read_data_valid && read_data_ready;
wire writes = write_valid && write_ready;
wire [ADDRESS_BITS-1:0] first = window_start >> (32 - ADDRESS_BITS);
wire [ADDRESS_BITS-1:0] limit = window_end >> (32 - ADDRESS_BITS);

reg started = 0, stopped = 0;
reg [3:0] unanswered = 0, unwritten = 0, fetches = 0, loads = 0, stores = 0;
reg [1:0] answers = 0;

always @(posedge sys_clk) begin
    started <= 1;
    stopped <= !running;
    unanswered <= unanswered + asks - answered;
    unwritten <= unwritten + writes - written;
    fetches <= fetches + (fetch_address_valid && fetch_address_ready)
        - (fetch_data_valid && fetch_data_ready);
    loads <= loads + (load_valid && load_ready) - load_answered;
    stores <= stores + (store_valid && store_ready) - writes;
    answers <= answers | {load_answered, fetch_data_valid && fetch_data_ready};

    if (started) begin
        // A beat that is offered stays as it is until it is taken, even after a fault.
        if ($past(read_address_valid && !read_address_ready))
            assert (read_address_valid && $stable(read_address_address));
        if ($past(write_valid && !write_ready))
            assert (write_valid && $stable(write_address) && $stable(write_data));
        // Once the run has stopped, quiet is for good.
        if ($past(quiet && !running)) assert (quiet);
    end
end

always @* begin
    if (stopped) assume (!running);
    if (unanswered == 0) assume (!read_data_valid);
    if (unwritten == 0) assume (!written);

    if (read_address_valid) assert (first <= read_address_address && read_address_address < limit);
    if (write_valid) assert (first <= write_address && write_address < limit);
    assert (quiet == !(unanswered || unwritten || read_address_valid || write_valid));
    assert (unanswered <= READS_IN_FLIGHT);
    // Each answer goes to one side, which has asked; after a fault none holds memory up.
    if (running) assert (answered == load_answered + (fetch_data_valid && fetch_data_ready));
    if (fetch_data_valid) assert (fetches != 0 && !load_answered);
    if (load_answered) assert (loads != 0);
    if (write_valid) assert (stores != 0);
    if (!running) assert (read_data_ready && !load_answered && !fetch_data_valid);

    cover (answers == 3 && unwritten == 2);
    cover (unanswered == READS_IN_FLIGHT && !running);
    cover (read_outside && write_outside && write_valid);
end
